"""Search for the items with the highest inner product, in stock ops."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tdar_tf.retrieval.tables import in_chunks, stored, take

SCORES_PER_CHUNK = 2**22
_FOUND = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None], tf.float32)


class Index(tf.Module):
    """Item vectors and a way to search them."""

    item_count: int

    def search(self, vectors: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Items and scores `[B, min(count, item_count)]` for `vectors` `[B, D]`; `NO_ITEM` marks an empty place."""
        raise NotImplementedError

    def vectors(self, items: tf.Tensor) -> tf.Tensor:
        """`[..., D]` for int32 `items` of any shape."""
        raise NotImplementedError

    def save(self, file: Path) -> None:
        raise NotImplementedError


class ExactIndex(Index):
    """Scores every item."""

    def __init__(self, vectors: ArrayLike) -> None:
        super().__init__()
        self.table = stored(vectors, tf.float32)
        self.item_count = self.table.shape[0]

    def search(self, vectors: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return top_by_scan(lambda some: tf.matmul(some, self.table, transpose_b=True), vectors, self.item_count, count)

    def vectors(self, items: tf.Tensor) -> tf.Tensor:
        return take(self.table, items)

    def save(self, file: Path) -> None:
        np.savez(file, vectors=self.table.numpy())


def top_by_scan(
    score_all: Callable[[tf.Tensor], tf.Tensor], vectors: tf.Tensor, item_count: int, count: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The best `count` columns of `score_all(vectors)`, a few rows at a time. The lower item wins a tie."""

    def top(start: tf.Tensor, stop: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        scores, items = tf.math.top_k(score_all(vectors[start:stop]), tf.minimum(count, item_count))
        return items, scores

    items, scores = in_chunks(top, tf.shape(vectors)[0], SCORES_PER_CHUNK // item_count, _FOUND)
    return items, scores


def build_index(vectors: ArrayLike, seed: int = 0) -> Index:
    return ExactIndex(vectors)


def load_index(file: Path) -> Index:
    with np.load(file) as arrays:
        return ExactIndex(arrays["vectors"])
