"""The adaptation net (paper, section 4.2)."""

from collections.abc import Callable

import tensorflow as tf

from tdar_tf.layers.interactions import apply_stack, build_stack, dense_stack
from tdar_tf.layers.part import Part, serializable


@tf.custom_gradient
def _reverse_gradient(inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    return tf.identity(inputs), lambda gradient: -tf.convert_to_tensor(gradient)


@serializable
class GradientReversal(Part):
    """The identity, whose gradient is negated: what lies before it climbs the loss that lies behind it.

    >>> x = tf.Variable(2.0)
    >>> with tf.GradientTape() as tape:
    ...     y = GradientReversal()(3 * x)
    >>> float(y), float(tape.gradient(y, x))
    (6.0, -3.0)
    """

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return _reverse_gradient(inputs)


@serializable
class DomainClassifier(Part):
    """The paper's g(·, Φ): `depth` fully connected layers. Its logit is positive for the target domain.

    >>> DomainClassifier(width=12)(tf.ones((5, 12))).shape
    TensorShape([5])
    """

    def __init__(self, width: int, units: int = 64, depth: int = 4, seed: int = 0) -> None:
        super().__init__()
        self.width, self.units, self.depth, self.seed = width, units, depth, seed
        self.stack = dense_stack([units] * (depth - 1), seed)
        build_stack(self.stack, width)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.cast(apply_stack(self.stack, inputs), tf.float32)
