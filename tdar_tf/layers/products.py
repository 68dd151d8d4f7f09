"""The two products of word attention, which never hold a `[rows, words, dimensions]` tensor.

`places` `[R, W]` names rows of a `table` `[V, K]`, with -1 for padding. Each product is the other's gradient.
"""

from collections.abc import Callable

import tensorflow as tf

WORDS_A_CHUNK = 5000  # Their vectors stay in the processor's cache between the gather and the product.

Gradient = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


def dot_rows(queries: tf.Tensor, table: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """`[R, W]`: each of the `queries` `[R, K]` times each of its table rows; 0 for padding."""

    @tf.custom_gradient
    def product(queries: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, Gradient]:
        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            matrix = _sparse(upstream, places, table)
            return sparse_times(matrix, table), sparse_times(_transposed(matrix), queries)

        return _dots(queries, table, places), gradient

    return product(queries, table)


def sum_rows(weights: tf.Tensor, table: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """`[R, K]`: the sums of the rows of a fixed table, by `weights` `[R, W]`."""

    @tf.custom_gradient
    def product(weights: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        sums = sparse_times(_sparse(weights, places, table), table)
        return sums, lambda upstream: _dots(tf.convert_to_tensor(upstream), table, places)

    return product(weights)


def csr(rows: tf.Tensor, columns: tf.Tensor, values: tf.Tensor, row_count: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    """A matrix to multiply `table` by, from entries in order of row. A `SparseTensor` is several times slower."""
    return tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=tf.stack([rows, tf.cast(columns, tf.int64)], axis=1),
        values=values,
        dense_shape=tf.cast(tf.stack([row_count, tf.shape(table)[0]]), tf.int64),
    )


def _sparse(values: tf.Tensor, places: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    """The `[R, V]` matrix."""
    columns = tf.reshape(places, [-1])
    entries = tf.where(columns >= 0)[:, 0]
    rows, values = entries // tf.shape(places, tf.int64)[1], tf.gather(tf.reshape(values, [-1]), entries)
    return csr(rows, tf.gather(columns, entries), values, tf.shape(places)[0], table)


def _transposed(matrix: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.SparseMatrixTranspose(input=matrix, type=tf.float32)


def sparse_times(matrix: tf.Tensor, dense: tf.Tensor) -> tf.Tensor:
    return tf.ensure_shape(tf.raw_ops.SparseMatrixMatMul(a=matrix, b=dense), [None, dense.shape[1]])


def _dots(queries: tf.Tensor, table: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    dots = _chunked_dots(queries, table, tf.maximum(places, 0))
    return tf.ensure_shape(dots * tf.cast(places >= 0, tf.float32), places.shape)


@tf.function(
    input_signature=[tf.TensorSpec([None, None], kind) for kind in ("float32", "float32", "int32")], autograph=False
)
def _chunked_dots(queries: tf.Tensor, table: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    rows, width = tf.shape(places)[0], tf.shape(places)[1]
    size = WORDS_A_CHUNK // width + 1

    def chunked(matrix: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.pad(matrix, [[0, -rows % size], [0, 0]]), [-1, size, tf.shape(matrix)[1]])

    dots = tf.map_fn(
        lambda chunk: tf.matmul(tf.gather(table, chunk[1]), chunk[0][..., None]),
        (chunked(queries), chunked(places)),
        fn_output_signature=tf.float32,
        parallel_iterations=2,
    )
    return tf.reshape(dots, [-1, width])[:rows]
