"""Search for the items with the highest inner product, in stock ops."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tdar_tf.retrieval.contract import NO_SCORE
from tdar_tf.retrieval.partition import partition
from tdar_tf.retrieval.query import NO_ITEM
from tdar_tf.retrieval.tables import in_chunks, stored, take

PARTITION_FROM = 20_000
# The length of list that `probes` is meant for.
USUAL_COUNT = 32
# Probing a block costs about this many times its share of a full scan.
PROBING_COST = 8
SCORES_PER_CHUNK = 2**24
VECTORS_PER_CHUNK = 2**15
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


class PartitionedIndex(Index):
    """Scores only the most promising blocks of `items` `[blocks, size]`: `probes` of them, and more for long lists."""

    def __init__(self, vectors: ArrayLike, items: ArrayLike, probes: ArrayLike | None = None) -> None:
        super().__init__()
        members = np.asarray(items)
        real = members != NO_ITEM
        self.item_count = int(real.sum())
        self.block_count, self.block_size = members.shape
        blocks = np.asarray(vectors, np.float32)[members]
        blocks[~real] = 0
        sizes = real.sum(axis=1, keepdims=True)
        means = blocks.sum(axis=1) / sizes
        variances = np.maximum(np.einsum("bsd,bsd->bd", blocks, blocks) / sizes - means**2, 0)

        self.blocks = stored(blocks, tf.float32)
        self.items = stored(members, tf.int32)
        self.places = stored(np.flatnonzero(real)[np.argsort(members[real])], tf.int32)
        self.means, self.variances = stored(means, tf.float32), stored(variances, tf.float32)
        self.probes = stored(self.block_count if probes is None else probes, tf.int32)

    def search(self, vectors: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        count = tf.minimum(count, self.item_count)
        wanted = tf.cast(count, tf.float32)
        probes = tf.cast(self.probes, tf.float32) * tf.sqrt(tf.maximum(wanted / USUAL_COUNT, 1.0))
        probes = tf.cast(tf.math.ceil(tf.maximum(probes, 2 * wanted / self.block_size)), tf.int32)

        def probe(start: tf.Tensor, stop: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return self._best_in_blocks(vectors[start:stop], self._promising(vectors[start:stop], probes), count)

        def probe_all() -> list[tf.Tensor]:
            return in_chunks(probe, tf.shape(vectors)[0], SCORES_PER_CHUNK // 16 // self.block_count, _FOUND)

        def scan() -> list[tf.Tensor]:
            return list(top_by_scan(self._score_all, vectors, self.item_count, count))

        items, scores = tf.cond(probes < self.block_count // PROBING_COST, probe_all, scan)
        return items, scores

    def vectors(self, items: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._table(), take(self.places, items))

    def save(self, file: Path) -> None:
        vectors = self.vectors(tf.range(self.item_count)).numpy()
        np.savez(file, vectors=vectors, items=self.items.numpy(), probes=self.probes.numpy())

    def _promising(self, vectors: tf.Tensor, probes: tf.Tensor) -> tf.Tensor:
        """The blocks whose best score, put at two standard deviations above their mean, is highest."""
        means = tf.matmul(vectors, self.means, transpose_b=True)
        variances = tf.matmul(tf.square(2 * vectors), self.variances, transpose_b=True)
        return tf.math.top_k(means + tf.sqrt(variances), probes).indices

    def _best_in_blocks(self, vectors: tf.Tensor, blocks: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        width = tf.shape(blocks)[1] * self.block_size

        def score(start: tf.Tensor, stop: tf.Tensor) -> list[tf.Tensor]:
            members = tf.reshape(take(self.blocks, blocks[start:stop]), [-1, width, self.blocks.shape[2]])
            return [tf.linalg.matvec(members, vectors[start:stop])]

        (scores,) = in_chunks(score, tf.shape(vectors)[0], VECTORS_PER_CHUNK // width, _FOUND[1:])
        items = tf.reshape(take(self.items, blocks), [-1, width])
        scores, best = tf.math.top_k(tf.where(items >= 0, scores, NO_SCORE), count)
        return tf.gather(items, best, batch_dims=1), scores

    def _score_all(self, vectors: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.matmul(vectors, self._table(), transpose_b=True), self.places, axis=1)

    def _table(self) -> tf.Tensor:
        return tf.reshape(self.blocks, [-1, self.blocks.shape[2]])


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
    """Exact for a small catalogue. A partitioned index is exact too, until `calibrate` sets its probes."""
    table = np.asarray(vectors, np.float32)
    return ExactIndex(table) if len(table) < PARTITION_FROM else PartitionedIndex(table, partition(table, seed))


def load_index(file: Path) -> Index:
    with np.load(file) as arrays:
        return PartitionedIndex(**arrays) if "items" in arrays else ExactIndex(**arrays)
