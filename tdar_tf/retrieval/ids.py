"""Strings to positions and back, held in variables alone."""

import numpy as np
import polars as pl
import tensorflow as tf

from tdar_tf.retrieval.tables import keep_values, stored, take

UNKNOWN = -1


class IdTable(tf.Module):
    """A sorted table of hashes. `StaticHashTable` would save its keys as constants in the graph."""

    def __init__(self, names: pl.Series, buckets: int = tf.int64.max) -> None:
        super().__init__()
        self.buckets = buckets
        # The first place answers for UNKNOWN.
        self.names = stored(np.append(np.array([""], object), names.to_numpy()), tf.string)
        hashes = tf.strings.to_hash_bucket_fast(self.names[1:], buckets).numpy()
        order = np.argsort(hashes, kind="stable")
        self.longest_collision = int(np.unique(hashes, return_counts=True)[1].max(initial=1))
        self.hashes = stored(hashes[order], tf.int64)
        self.positions = stored(np.append(order, [UNKNOWN] * self.longest_collision), tf.int32)

    def find(self, names: tf.Tensor) -> tf.Tensor:
        """The int32 position of each of the `[n]` names, or `UNKNOWN`."""
        first = tf.searchsorted(tf.convert_to_tensor(self.hashes), tf.strings.to_hash_bucket_fast(names, self.buckets))
        positions = take(self.positions, first[:, None] + tf.range(self.longest_collision))
        return tf.reduce_max(tf.where(tf.equal(self.name(positions), names[:, None]), positions, UNKNOWN), axis=1)

    def find_known(self, lists: tf.RaggedTensor) -> tf.RaggedTensor:
        """The positions of each row's names, without the unknown ones."""
        positions = self.find(lists.values)
        return keep_values(lists.with_values(positions), positions > UNKNOWN)

    def name(self, positions: tf.Tensor) -> tf.Tensor:
        """The name at each position, empty for `UNKNOWN`."""
        return take(self.names, positions + 1)
