"""A matrix that is read and trained by row."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import tensorflow as tf
from numpy.typing import NDArray

from tdar_tf.layers.part import Part, serializable

FIXED = "fixed"


def gather(variable: tf.Variable, ids: tf.Tensor) -> tf.Tensor:
    """Rows of a variable, with a sparse gradient, at a cost that does not depend on the variable's size."""
    if isinstance(variable, tf.distribute.DistributedValues):
        variable = variable._get()  # This replica's copy: a gather on the mirrored whole would read all of it.
    return tf.gather(variable, ids)


@serializable
class Table(Part):
    """Embeddings, or with `Table.of` any given rows.

    >>> Table((1000, 32))(tf.constant([3, 3, 7])).shape
    TensorShape([3, 32])
    """

    def __init__(
        self, shape: Sequence[int], trainable: bool = True, stddev: float = 0.05, seed: int = 0, kind: str = "float32"
    ) -> None:
        super().__init__()
        self.shape, self.stddev, self.seed, self.kind = tuple(map(int, shape)), stddev, seed, kind
        self.trainable = trainable
        self.values = self.add_weight(
            name="rows" if trainable else FIXED,
            shape=self.shape,
            dtype=kind,
            initializer=keras.initializers.RandomNormal(stddev=stddev, seed=seed) if trainable else "zeros",
            trainable=trainable,
            autocast=False,  # Mixed precision casts the gathered rows, never the table.
        )

    @classmethod
    def of(cls, array: NDArray[Any], trainable: bool = False) -> Self:
        """A table of these values. Integers are held as int64, since GPUs keep no int32 variables."""
        table = cls(array.shape, trainable, kind="int64" if array.dtype.kind in "iu" else "float32")
        table.values.assign(array.astype(table.kind, copy=False))
        return table

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        rows = gather(self.values.value, ids)
        return tf.cast(rows, self.compute_dtype) if rows.dtype.is_floating else rows

    def numpy(self) -> NDArray[Any]:
        return self.values.numpy()
