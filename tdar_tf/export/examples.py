"""Requests that take every path through a model, made from its own ids and words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from tdar_tf.retrieval.catalogue import NEW, Catalogue
from tdar_tf.retrieval.contract import EMPTY, INPUTS, SIGNATURES, Arrays, join_ids, request

_KNOWN_USERS = 24


def example_requests(catalogue: Catalogue) -> Iterator[tuple[str, Arrays]]:
    """For each signature, one row alone and then a batch of known users, visitors and strangers."""
    users = _spread(catalogue.user_ids, _KNOWN_USERS)
    items = _spread(catalogue.item_ids, _KNOWN_USERS)
    history, text = join_ids(items[:3]), " ".join(_spread(catalogue.words, 5))
    empty = {name: EMPTY[field.dtype].item() for name, field in INPUTS.items()}
    rows: list[dict[str, Any]] = [
        *({"user_id": user, "item_id": item} for user, item in zip(users, items, strict=True)),
        {"user_id": "no such user", "item_id": "no such item"},
        {"history": history},
        {"text": text, "k": 3},
        {"user_id": users[0], "history": history, "text": text, "k": 25},
        {"user_id": users[1], "allow": join_ids(items), "deny": history, "include_seen": True},
        {"user_id": users[2], "seen": "only"},
        {"like": items[0], "variety": 0.5, "k": 5},
        {"basket": history, "seen": "exclude", "cap_by": NEW, "cap": 2, "k": 5},
        {"user_id": users[3], "where": f"{NEW}=true"},
    ]
    rows = [empty | {"item_id": items[-1]} | row for row in rows]
    for name, signature in SIGNATURES.items():
        for batch in (rows[:1], rows):
            yield name, request(name, **{field: [row[field] for row in batch] for field in signature.inputs})


def _spread(values: pl.Series, count: int) -> list[str]:
    if values.is_empty():
        return []
    return values.gather(np.linspace(0, len(values) - 1, count).astype(np.int64)).to_list()
