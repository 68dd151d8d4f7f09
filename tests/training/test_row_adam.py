import keras
import numpy as np
import tensorflow as tf

from tdar_tf.training.row_adam import RowAdam

START = np.random.default_rng(0).normal(size=(6, 3)).astype("f")


def after(optimizer, gradients):
    variable = keras.Variable(START)
    for gradient in gradients:
        optimizer.apply([gradient], [variable])
    return variable.numpy()


def sparse(rows, seed):
    values = np.random.default_rng(seed).normal(size=(len(rows), 3)).astype("f")
    return tf.IndexedSlices(tf.constant(values), tf.constant(rows), tf.constant([6, 3]))


def test_dense_gradients_and_repeated_rows_give_ordinary_adam():
    slices = [sparse([4, 1, 4, 4], seed) for seed in range(4)]
    dense = [tf.convert_to_tensor(each) for each in slices]
    expected = after(keras.optimizers.Adam(0.1), dense)
    np.testing.assert_allclose(after(RowAdam(0.1), dense), expected, atol=1e-5)
    np.testing.assert_allclose(after(RowAdam(0.1), slices), expected, atol=1e-5)


def test_a_row_outside_the_batch_keeps_still_despite_its_momentum():
    first, second = after(RowAdam(0.1), [sparse([0], 0)]), after(RowAdam(0.1), [sparse([0], 0), sparse([1], 1)])
    assert (first != second).any(axis=1).tolist() == [False, True, False, False, False, False]
