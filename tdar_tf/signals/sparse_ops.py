"""Sparse products in stock ops, at a cost that does not depend on how many columns there are."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from tdar_tf.layers.products import csr, sparse_times
from tdar_tf.retrieval.tables import ragged, row_ids, spans

Tables: TypeAlias = Mapping[str, tf.Tensor]


class Entries(NamedTuple):
    """The places of a matrix that may not be 0, in order of their int64 `rows`."""

    rows: tf.Tensor
    columns: tf.Tensor
    weights: tf.Tensor

    @classmethod
    def of(cls, lists: tf.RaggedTensor) -> "Entries":
        return cls(row_ids(lists), lists.values, tf.ones_like(lists.values, tf.float32))

    def scaled(self, factors: tf.Tensor) -> "Entries":
        return self._replace(weights=self.weights * factors)

    def through(self, tables: Tables, name: str) -> "Entries":
        """This matrix times a sparse table. Entries in one place are not yet added up."""
        owners, columns, weights = _read_blocks(tables, name, self.columns)
        return _flat(tf.gather(self.rows, owners), columns, weights * tf.gather(self.weights, owners)[:, None])

    def total(self, table: tf.Tensor, row_count: tf.Tensor) -> tf.Tensor:
        """For each row, the unweighted sum of a dense table's rows at its columns."""
        return tf.sparse.segment_sum(table, self.columns, self.rows, num_segments=row_count)


def read_rows(tables: Tables, name: str, ids: tf.Tensor) -> Entries:
    """These rows of a sparse table, numbered from 0."""
    return _flat(*_read_blocks(tables, name, ids))


def _read_blocks(tables: Tables, name: str, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Each block's place in `ids`, and its columns and weights `[blocks, BLOCK]`."""
    starts = tf.gather(tables[f"{name}_starts"], ids)
    splits, places = spans(starts, tf.gather(tables[f"{name}_starts"], ids + 1) - starts)
    columns, weights = (tf.gather(tables[f"{name}_{part}"], places) for part in ("columns", "weights"))
    return row_ids(ragged(places, splits)), columns, weights


def _flat(rows: tf.Tensor, columns: tf.Tensor, weights: tf.Tensor) -> Entries:
    rows = tf.broadcast_to(rows[:, None], tf.shape(columns))
    return Entries(*(tf.reshape(part, [-1]) for part in (rows, columns, weights)))


class Profile:
    """Several channels of sparse weights for each of `batch` queries, held densely over the columns in use."""

    def __init__(self, channels: Sequence[Entries], batch: tf.Tensor, width: tf.Tensor) -> None:
        self.shape = [-1, batch, len(channels)]
        self.columns, places = tf.unique(tf.concat([each.columns for each in channels], 0))
        used = tf.size(self.columns)
        # Place 0 holds the zeros of every column that is not in use.
        self._places = tf.scatter_nd(self.columns[:, None], tf.range(1, used + 1), [width])
        cells = tf.concat([each.rows * len(channels) + index for index, each in enumerate(channels)], 0)
        cells = (places + 1) * batch * len(channels) + tf.cast(cells, tf.int32)
        weights = tf.concat([each.weights for each in channels], 0)
        self._values = tf.reshape(
            tf.math.unsorted_segment_sum(weights, cells, (used + 1) * batch * len(channels)), [used + 1, -1]
        )

    def at(self, columns: tf.Tensor) -> tf.Tensor:
        """`[columns, batch, channels]`."""
        return tf.reshape(tf.gather(self._values, tf.gather(self._places, columns)), self.shape)

    def overlap(self, rows: Entries, row_count: tf.Tensor) -> tf.Tensor:
        """`[row_count, batch, channels]`: the inner products with each of the `rows`."""
        places = tf.gather(self._places, rows.columns)
        # Few of the entries meet a single query's, and each costs far more in the product than here.
        meeting = tf.reshape(tf.where(places > 0), [-1])
        local = Entries(*(tf.gather(part, meeting) for part in rows._replace(columns=places)))
        return tf.reshape(sparse_times(csr(*local, row_count, self._values), self._values), self.shape)
