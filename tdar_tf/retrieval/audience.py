"""The users most likely to want an item."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special

from tdar_tf.retrieval.contract import MAX_BATCH, MAX_K
from tdar_tf.retrieval.recency import faded_likes

if TYPE_CHECKING:
    from tdar_tf.retrieval.recommender import Recommender

ACTIVITY_HALF_LIFE = 90
# A user's best items stand for the whole catalogue in the softmax.
RIVALS = 16


def best_users(recommender: Recommender, items: NDArray[np.int32], count: int) -> pl.DataFrame:
    """`item`, `user` and `score` for the best `count` users of each of these distinct items, best first.

    Raw scores do not compare across users. The item's share of a user's softmax does, and times their recent likes it
    goes with the chance that they buy it soon. A user to whom the item would not be recommended is left out.
    """
    catalogue = recommender.catalogue
    activity = faded_likes(catalogue.pairs, "user", len(catalogue.user_ids), ACTIVITY_HALF_LIFE)
    active = np.flatnonzero(activity).astype(np.int32)
    best = pl.DataFrame(schema={"item": pl.Int32, "user": pl.Int32, "score": pl.Float32})
    for users in np.array_split(active, len(active) // MAX_BATCH + 1):
        totals = special.logsumexp(recommender.top_items(users, RIVALS)[1], axis=1)
        for start in range(0, len(items), MAX_K):
            some = items[start : start + MAX_K]
            found, scores = recommender.top_items(users, len(some), only=some)
            rows, places = np.nonzero(found >= 0)
            weighed = activity[users[rows]] * np.exp(np.minimum(scores[rows, places] - totals[rows], 0))
            best = best.vstack(pl.DataFrame([found[rows, places], users[rows], weighed], best.schema, orient="col"))
            best = best.sort("score", "user", descending=[True, False]).group_by("item").head(count)
    return best.sort("item", maintain_order=True)
