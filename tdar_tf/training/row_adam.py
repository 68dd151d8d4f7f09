"""Adam whose step costs the same for any size of table."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tdar_tf.layers.part import serializable
from tdar_tf.layers.table import gather

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7


@serializable
class RowAdam(keras.optimizers.Optimizer):
    """Adam that changes a table, and its moments, only in the rows that have a gradient.

    Dense gradients get ordinary Adam. Keras's `weight_decay` and `global_clipnorm` options cost a whole table.
    """

    def __init__(self, learning_rate: Any = 0.001, **options: Any) -> None:
        super().__init__(learning_rate=learning_rate, **options)

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self._means, self._squares = self.add_optimizer_variables(variables, ["mean", "square"])

    def update_step(self, gradient: tf.Tensor | tf.IndexedSlices, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        state = [variable, self._means[index].value, self._squares[index].value]
        step, rate = tf.cast(self.iterations.value + 1, tf.float32), tf.convert_to_tensor(learning_rate)
        if isinstance(gradient, tf.IndexedSlices):
            _update_rows(state, gradient, rate * tf.sqrt(1 - BETA_2**step) / (1 - BETA_1**step))
        else:
            handles = dict(zip(("var", "m", "v"), (each.handle for each in state), strict=True))
            decays = {"beta1": BETA_1, "beta2": BETA_2, "beta1_power": BETA_1**step, "beta2_power": BETA_2**step}
            tf.raw_ops.ResourceApplyAdam(**handles, **decays, lr=rate, epsilon=EPSILON, grad=gradient)


def _update_rows(state: list[tf.Variable], gradient: tf.IndexedSlices, rate: tf.Tensor) -> None:
    rows, places = tf.unique(gradient.indices)
    merged = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
    weights, mean, square = (gather(each, rows) for each in state)
    mean = BETA_1 * mean + (1 - BETA_1) * merged
    square = BETA_2 * square + (1 - BETA_2) * tf.square(merged)
    # Writing whole rows back is quicker than `scatter_sub`, whose CPU kernel is not vectorised.
    weights -= rate * mean / (tf.sqrt(square) + EPSILON)
    for each, values in zip(state, (weights, mean, square), strict=True):
        each.scatter_update(tf.IndexedSlices(values, rows))
