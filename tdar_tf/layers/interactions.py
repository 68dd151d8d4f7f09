"""Interaction functions, the paper's f(·, Θ): `f(user [B, D], items [B, C, D]) -> logits [B, C]`.

Any Keras layer with that call will do.
"""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tdar_tf.layers.part import Configured, Part, seeds, serializable


def dense_stack(units: Sequence[int], seed: int) -> list[keras.layers.Dense]:
    """Seeded ReLU layers of these sizes, then one linear output."""
    *hidden_seeds, output_seed = seeds(seed, len(units) + 1)
    hidden = [
        keras.layers.Dense(size, "relu", kernel_initializer=keras.initializers.HeUniform(each))
        for size, each in zip(units, hidden_seeds, strict=True)
    ]
    return [*hidden, keras.layers.Dense(1, kernel_initializer=keras.initializers.GlorotUniform(output_seed))]


def build_stack(stack: Sequence[keras.layers.Dense], width: int) -> None:
    for layer in stack:
        layer.build((None, width))
        width = layer.units


def apply_stack(stack: Sequence[keras.layers.Dense], inputs: tf.Tensor) -> tf.Tensor:
    """One logit for each vector on the last axis."""
    values = tf.reshape(inputs, [-1, inputs.shape[-1]])
    for layer in stack:
        values = layer(values)
    return tf.reshape(values, tf.shape(inputs)[:-1])


def beside_each(user: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """`[B, C, 2D]`: the user's vector joined to each item's."""
    return tf.concat([user[:, None] + tf.zeros_like(items), items], axis=-1)


@serializable
class InnerProduct(Part):
    """The paper's choice, with no parameters.

    >>> InnerProduct()(tf.ones((1, 4)), tf.ones((1, 2, 4))).numpy()
    array([[4., 4.]], dtype=float32)
    """

    def call(self, user: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return tf.linalg.matvec(items, user)


@serializable
class MLP(Configured, keras.layers.Layer):
    """Fully connected layers on the two vectors and their element-wise product.

    >>> MLP(units=(16,))(tf.ones((1, 4)), tf.ones((1, 2, 4))).shape
    TensorShape([1, 2])
    """

    def __init__(self, units: Sequence[int] = (64, 32), seed: int = 0) -> None:
        super().__init__()
        self.units, self.seed = tuple(units), seed
        self.stack = dense_stack(units, seed)

    def build(self, user_shape: Sequence[int]) -> None:
        build_stack(self.stack, 3 * user_shape[-1])

    def call(self, user: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return apply_stack(self.stack, tf.concat([beside_each(user, items), user[:, None] * items], axis=-1))
