"""User and item vectors as a trained model has them: the factors of generated long-tail interactions."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.retrieval.calibration import calibrate, measure_recall
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.embedding import EmbeddingScorer
from tdar_tf.retrieval.recommender import Recommender

TOPICS = 1000
TOPICS_A_USER = 3


def interactions(users: int, items: int, pairs: int, seed: int = 0) -> sparse.csr_array:
    """Ones, users by items."""
    random = np.random.default_rng(seed)
    user, item = choices(users, items, pairs, random)
    item = random.permutation(items)[item]
    return sparse.csr_array((np.ones(pairs, np.float32), (user, item)), (users, items)).sign()


def choices(users: int, items: int, pairs: int, random: np.random.Generator) -> tuple[NDArray[np.int64], ...]:
    """Users pick mostly within a few topics. Activity, topics and the items in a topic all have long tails."""

    def long_tail(count: int, draws: int | tuple[int, int], power: float) -> NDArray[np.int64]:
        return (count * random.random(draws) ** power).astype(np.int64)

    user = long_tail(users, pairs, 1.3)
    topic = long_tail(TOPICS, (users, TOPICS_A_USER), 2)[user, random.integers(TOPICS_A_USER, size=pairs)]
    topic = np.where(random.random(pairs) < 0.2, long_tail(TOPICS, pairs, 2), topic)
    return user, long_tail(items // TOPICS, pairs, 3) * TOPICS + topic


def factorise(
    liked: sparse.csr_array, dimensions: int, seed: int = 0
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A randomised SVD. Damping popular items keeps a few of them from filling every list, which would be too easy."""
    weights = (np.maximum(liked.sum(axis=0), 1) ** -0.25).astype(np.float32)
    matrix = sparse.csr_array(liked * weights)
    users = np.random.default_rng(seed).standard_normal((liked.shape[0], dimensions), np.float32)
    for _ in range(3):
        users = matrix @ (matrix.T @ users)
        scales, axes = np.linalg.eigh(users.T.astype(np.float64) @ users)
        users = users @ (axes / np.sqrt(scales)).astype(np.float32)
    return users, matrix.T @ users


def indexed_recommender(
    liked: sparse.csr_array, user_vectors: NDArray[np.float32], item_vectors: NDArray[np.float32]
) -> tuple[Recommender, str]:
    """A calibrated Recommender, and a label that gives its size and recall."""
    user_ids, item_ids = (pl.Series(range(count)).cast(pl.String).str.zfill(7) for count in liked.shape)
    user, item = liked.nonzero()
    histories = pl.DataFrame({"user": user.astype(np.int32), "item": item.astype(np.int32), "liked": True})
    catalogue = Catalogue(user_ids, item_ids, pl.Series([""] * len(item_ids)), pl.Series(dtype=pl.String), histories)

    scorer = EmbeddingScorer(user_vectors, item_vectors).indexed()
    recommender = Recommender(scorer, catalogue)
    calibrate(recommender, scorer.index)
    recall = measure_recall(recommender, scorer.index)
    return recommender, f"{len(item_ids):,} items, SVD of generated data, recall@10 {recall:.3f}"
