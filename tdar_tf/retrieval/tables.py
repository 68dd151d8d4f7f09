"""Graph helpers for tables that are read a few rows at a time.

They use a few plain ops each: the ragged API's own indexing costs several times as much to trace and to run.
"""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike


def stored(values: ArrayLike, dtype: tf.DType) -> tf.Variable:
    """A table kept as a variable, since constants count against a SavedModel's 2 GB graph."""
    return tf.Variable(tf.convert_to_tensor(np.asarray(values, dtype.as_numpy_dtype), dtype), trainable=False)


def take(table: tf.Variable, indices: tf.Tensor) -> tf.Tensor:
    """Rows of a table. Gathering from the variable itself would make every later dense read copy it."""
    return tf.gather(tf.convert_to_tensor(table), indices)


def marked(mask: tf.Tensor) -> tf.Tensor:
    """The int64 places at which a flat mask is set."""
    return tf.reshape(tf.where(mask), [-1])


def spans(starts: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The row splits and values of `range(start, start + length)` for each pair; all int64."""
    return tuple(tf.raw_ops.RaggedRange(starts=starts, limits=starts + lengths, deltas=tf.constant(1, tf.int64)))


def ragged(values: tf.Tensor, splits: tf.Tensor) -> tf.RaggedTensor:
    """Lists from their values and row splits, without the checks that would be a graph of their own."""
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)


def rows_of(lists: tf.RaggedTensor, rows: tf.Tensor, cap: tf.Tensor | int | None = None) -> tf.RaggedTensor:
    """The first `cap` values of each of these rows."""
    starts = tf.gather(lists.row_splits, rows)
    lengths = tf.gather(lists.row_splits, rows + 1) - starts
    splits, positions = spans(starts, lengths if cap is None else tf.minimum(lengths, cap))
    return ragged(tf.gather(lists.values, positions), splits)


def first_values(lists: tf.RaggedTensor, cap: tf.Tensor | int) -> tf.RaggedTensor:
    """The first `cap` values of every row."""
    return rows_of(lists, tf.range(lists.nrows()), cap)


def row_ids(lists: tf.RaggedTensor) -> tf.Tensor:
    """The int64 row of each value."""
    ends, size = lists.row_splits[1:], tf.size(lists.values, tf.int64)
    return tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, size + 1))[:-1]


def keep_values(lists: tf.RaggedTensor, mask: tf.Tensor) -> tf.RaggedTensor:
    """The same rows with only the values that the flat `mask` marks."""
    return keep_positions(lists, marked(mask))


def chosen_rows(lists: tf.RaggedTensor, mask: tf.Tensor) -> tf.RaggedTensor:
    """The same lists, emptied where the `[B]` `mask` is false."""
    return keep_values(lists, tf.gather(mask, row_ids(lists)))


def joined_rows(first: tf.RaggedTensor, second: tf.RaggedTensor, cap: int | None = None) -> tf.RaggedTensor:
    """Each row of `first` and then of `second`, up to `cap` values."""
    lengths = [first.row_lengths(), second.row_lengths()]
    if cap is not None:
        head = tf.minimum(lengths[0], cap)
        lengths = [head, tf.minimum(lengths[1], cap - head)]
    starts = tf.stack([first.row_starts(), second.row_starts() + tf.size(first.values, tf.int64)], axis=1)
    splits, positions = spans(tf.reshape(starts, [-1]), tf.reshape(tf.stack(lengths, axis=1), [-1]))
    return ragged(tf.gather(tf.concat([first.values, second.values], 0), positions), splits[::2])


def keep_positions(lists: tf.RaggedTensor, positions: tf.Tensor) -> tf.RaggedTensor:
    """The same rows with only the values at these ascending int64 positions."""
    splits = tf.searchsorted(positions, lists.row_splits, out_type=tf.int64)
    return ragged(tf.gather(lists.values, positions), splits)


def pair_keys(rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """One int64 for each pair of int32 values, in the pairs' own order."""
    return tf.cast(rows, tf.int64) * 2**32 + tf.cast(columns, tf.int64)


def distinct(lists: tf.RaggedTensor) -> tf.RaggedTensor:
    """Each row with only the first copy of each value."""
    keys, groups = tf.unique(pair_keys(row_ids(lists), lists.values))
    firsts = tf.math.unsorted_segment_min(tf.range(tf.size(groups, tf.int64)), groups, tf.size(keys))
    return keep_positions(lists, firsts)


def holds(lists: tf.RaggedTensor, rows: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Whether each of the `values` is in its row of `lists`. `rows` broadcasts to their shape."""
    own, sought = pair_keys(row_ids(lists), lists.values), tf.reshape(pair_keys(rows, values), [-1])
    # Unique numbers keys in the order in which it first meets them.
    _, groups = tf.unique(tf.concat([own, sought], 0))
    own_groups, sought_groups = tf.split(groups, [tf.size(own), -1])
    return tf.reshape(sought_groups <= tf.reduce_max(own_groups), tf.shape(values))


def find(sorted_keys: tf.Tensor, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Whether each key is present, and where. `sorted_keys` must end with a key above all that are sought."""
    places = tf.reshape(tf.searchsorted(sorted_keys, tf.reshape(keys, [-1]), out_type=tf.int64), tf.shape(keys))
    places.set_shape(keys.shape)
    return tf.equal(tf.gather(sorted_keys, places), keys), places


def seldom[Result](branch: Callable[[], Result]) -> Callable[[], Result]:
    """A branch of `tf.cond` that most requests skip. Inlined, each of its ops would cost time even when not taken."""
    if tf.executing_eagerly():
        return branch
    function = tf.function(branch, autograph=False, experimental_attributes={"_noinline": True})
    # Calling `function` itself would count towards TensorFlow's warning about retracing.
    return lambda: function.get_concrete_function()()


def in_chunks(
    function: Callable[[tf.Tensor, tf.Tensor], Sequence[tf.Tensor]],
    count: tf.Tensor,
    size: tf.Tensor,
    like: Sequence[tf.TensorSpec],
    at_once: int = 1,
) -> list[tf.Tensor]:
    """Joins `function(start, stop)` over `range(count)` along the first axis, with `at_once` chunks in memory."""
    size = tf.maximum(size, 1)
    chunks = tf.maximum((count + size - 1) // size, 1)

    def step(chunk: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple[tf.Tensor, list[tf.TensorArray]]:
        parts = function(chunk * size, tf.minimum((chunk + 1) * size, count))
        return chunk + 1, [array.write(chunk, part) for array, part in zip(arrays, parts, strict=True)]

    empty = [tf.TensorArray(spec.dtype, chunks, infer_shape=False, element_shape=spec.shape) for spec in like]
    _, arrays = tf.while_loop(lambda chunk, _: chunk < chunks, step, (0, empty), parallel_iterations=at_once)
    return [array.concat() for array in arrays]


class RaggedTable(tf.Module):
    """Lists of int32 values, one a row, as in a CSR matrix."""

    def __init__(self, values: ArrayLike, row_splits: ArrayLike) -> None:
        super().__init__()
        self.values = stored(values, tf.int32)
        self.row_splits = stored(row_splits, tf.int64)

    @classmethod
    def of_pairs(cls, rows: ArrayLike, values: ArrayLike, row_count: int) -> RaggedTable:
        """Each value in its row, in the order given."""
        lengths = np.bincount(np.asarray(rows, np.int64), minlength=row_count)
        return cls(np.asarray(values)[np.argsort(rows, kind="stable")], np.append(0, lengths.cumsum()))

    def rows(self, indices: tf.Tensor, cap: int | None = None) -> tf.RaggedTensor:
        """The first `cap` values of each of these rows."""
        return rows_of(ragged(tf.convert_to_tensor(self.values), tf.convert_to_tensor(self.row_splits)), indices, cap)
