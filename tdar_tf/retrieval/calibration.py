"""Sets how hard a large catalogue is searched, by the quality of the Recommender's final lists."""

import numpy as np
from numpy.typing import NDArray

from tdar_tf.retrieval.index import Index, PartitionedIndex
from tdar_tf.retrieval.recommender import Recommender

# Other users than those tuned on get a little less.
TUNING_RECALL = 0.99
TUNING_USERS = 500
LIST_LENGTH = 10
# The check scores every item for each of its users, so a larger catalogue gets fewer of them.
CHECKED_PAIRS, FEWEST_CHECKED = 2**22, 40


def calibrate(recommender: Recommender, index: Index, seed: int = 0) -> None:
    """Lowers the probes of the scorer's index as far as leaves the lists nearly unchanged."""
    if not isinstance(index, PartitionedIndex):
        return
    users, _ = _users(recommender, seed)
    index.probes.assign(index.block_count)
    best, _ = recommender.top_items(users, LIST_LENGTH)
    for probes in np.unique(np.geomspace(1, index.block_count, 32).round()):
        index.probes.assign(int(probes))
        if _recall(recommender.top_items(users, LIST_LENGTH)[0], best) >= TUNING_RECALL:
            return


def measure_recall(recommender: Recommender, index: Index, seed: int = 0) -> float | None:
    """Recall@10 against scoring the whole catalogue, on users who had no say in `calibrate`. None if that was idle."""
    if not isinstance(index, PartitionedIndex):
        return None
    users = _users(recommender, seed)[1][: max(CHECKED_PAIRS // index.item_count, FEWEST_CHECKED)]
    whole, _ = recommender.top_items(users, LIST_LENGTH, only=np.arange(index.item_count, dtype=np.int32))
    return _recall(recommender.top_items(users, LIST_LENGTH)[0], whole)


def _users(recommender: Recommender, seed: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Some to tune on, and others to check on."""
    users = np.random.default_rng(seed).permutation(np.flatnonzero(np.diff(recommender.catalogue.liked().indptr)))
    return users[: 2 * TUNING_USERS : 2], users[1 : 2 * TUNING_USERS : 2]


def _recall(found: NDArray[np.int32], exact: NDArray[np.int32]) -> float:
    hits = (exact[:, :, None] == found[:, None, :]).any(axis=2)[exact >= 0]
    return float(hits.mean()) if hits.size else 1.0
