"""Small catalogues and a NumPy ranking to hold the graph against."""

import numpy as np
import polars as pl

from tdar_tf.retrieval import contract
from tdar_tf.retrieval.catalogue import Catalogue


def user_id(row):
    return f"u{row:06}"


def item_id(row):
    return f"i{row:06}"


def item_list(rows):
    return contract.join_ids(None if rows is None else map(item_id, rows))


def catalogue_of(seen, liked=None, words=(), titles=None):
    """From boolean users-by-items arrays."""
    user, item = np.nonzero(seen)
    flags = (seen if liked is None else liked)[user, item]
    return Catalogue(
        pl.Series([user_id(row) for row in range(seen.shape[0])]),
        pl.Series([item_id(row) for row in range(seen.shape[1])]),
        pl.Series(titles or [""] * seen.shape[1]),
        pl.Series(values=words, dtype=pl.String),
        pl.DataFrame({"user": user.astype(np.int32), "item": item.astype(np.int32), "liked": flags}),
    )


def best(scores, eligible, k):
    return [int(item) for item in np.argsort(-scores, kind="stable") if eligible[item]][:k]


def ask(recommender, signature="recommend", **values):
    return recommender.call(signature, contract.request(signature, **values))


def listed(answer, row=0):
    return [int(name[1:]) for name in answer["item_id"][row] if name]
