import tensorflow as tf


def dot_rows(queries: tf.Tensor, table: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    return tf.linalg.matvec(tf.gather(table, places), queries)


def sum_rows(weights: tf.Tensor, table: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    return tf.linalg.matvec(tf.gather(table, places), weights, transpose_a=True)
