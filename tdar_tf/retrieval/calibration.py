"""Sets how hard a partitioned index searches, by the quality of the Recommender's final lists."""

import numpy as np
from numpy.typing import NDArray

from tdar_tf.retrieval.index import Index, PartitionedIndex
from tdar_tf.retrieval.recommender import Recommender

# Other users than those tuned on get a little less.
TUNING_RECALL = 0.99
SAMPLE_USERS = 500
LIST_LENGTH = 10


def calibrate(recommender: Recommender, index: Index, seed: int = 0) -> float | None:
    """Raises the probes of an index that the recommender's scorer uses until its lists are nearly the exact ones.

    Returns:
        Recall@10 against exact search on users who had no say in the tuning, or None if the index is exact.
    """
    if not isinstance(index, PartitionedIndex):
        return None
    users = np.random.default_rng(seed).permutation(np.flatnonzero(np.diff(recommender.catalogue.liked().indptr)))
    users = users[: 2 * SAMPLE_USERS]
    index.probes.assign(index.block_count)
    exact, _ = recommender.top_items(users, LIST_LENGTH)

    def recall(rows: slice) -> float:
        return _recall(recommender.top_items(users[rows], LIST_LENGTH)[0], exact[rows])

    tuning, checking = slice(0, None, 2), slice(1, None, 2)
    probes = 1
    while probes < index.block_count:
        index.probes.assign(probes)
        if recall(tuning) >= TUNING_RECALL:
            break
        probes += 1 + probes // 4
    index.probes.assign(min(probes, index.block_count))
    return recall(checking)


def _recall(found: NDArray[np.int32], exact: NDArray[np.int32]) -> float:
    hits = (exact[:, :, None] == found[:, None, :]).any(axis=2)[exact >= 0]
    return float(hits.mean()) if hits.size else 1.0
