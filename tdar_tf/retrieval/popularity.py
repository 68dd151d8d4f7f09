"""The same list for everyone: the baseline, and the fallback for strangers."""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tdar_tf.retrieval.query import Query
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.retrieval.tables import stored, take


class PopularityScorer(Scorer):
    """Scores an item by its `popularity`, whoever asks."""

    def __init__(self, popularity: ArrayLike) -> None:
        counts = np.asarray(popularity, np.float32)
        super().__init__(len(counts))
        self.popularity = stored(counts, tf.float32)
        self.order = stored(np.argsort(-counts, kind="stable"), tf.int32)

    def score(self, query: Query, items: tf.Tensor) -> tf.Tensor:
        return take(self.popularity, items)

    def candidates(self, query: Query, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        items = tf.tile(tf.convert_to_tensor(self.order)[None, :count], [tf.size(query.user), 1])
        return items, self.score(query, items)
