import numpy as np
import pytest

from tdar_tf.retrieval.embedding import EmbeddingScorer
from tdar_tf.retrieval.recommender import Recommender
from tdar_tf.retrieval.words import Words
from tests.retrieval.shops import catalogue_of


@pytest.fixture(scope="package")
def tastes():
    """Items 0-3 are blues, 4-7 metal and 8-11 jazz. User n has one item of taste n, and user 3 has none."""
    taste = np.arange(12) // 4
    seen = np.zeros((4, 12), bool)
    seen[[0, 1, 2], [0, 4, 8]] = True
    words = Words(
        vectors=np.eye(4, 3),
        user_words=[[3, 0], [1, -1], [2, 3], [-1, -1]],
        user_weights=[[0.2, 0.8], [1, 0], [0.9, 0.1], [0, 0]],
        item_words=np.stack([np.full(12, 3), taste, np.full(12, -1)], axis=1),
        item_weights=np.tile([0.6, 0.4, 0], (12, 1)),
    )
    items = np.eye(3)[taste] * (1 - np.arange(12) / 100)[:, None]
    titles = [f"Title {item}" for item in range(12)]
    catalogue = catalogue_of(seen, words=["blues", "metal", "jazz", "great"], titles=titles)
    return Recommender(EmbeddingScorer(np.eye(4, 3), items, words=words), catalogue, k=3)
