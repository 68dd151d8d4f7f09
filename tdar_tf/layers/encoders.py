"""Encoders turn user or item ids into the representations that the interaction function scores."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tdar_tf.layers.part import Part, serializable
from tdar_tf.layers.table import Table

Batch = dict[str, Any]

ROWS_A_CALL = 2048


class Encoded(NamedTuple):
    """Embeddings (U or V) `[..., K3]`, text features (E or F) `[..., K1]`, and the weighted penalty `[...]`.

    Either width may be 0.
    """

    embedding: tf.Tensor
    text: tf.Tensor
    penalty: tf.Tensor

    def joined(self) -> tf.Tensor:
        return tf.concat([self.embedding, self.text], axis=-1)


class Attention(NamedTuple):
    """The word vectors (S), each row's words padded with -1, and their weights (a)."""

    vectors: NDArray[np.float32]
    words: NDArray[np.int64]
    weights: NDArray[np.float32]


def squared_norm(rows: tf.Tensor) -> tf.Tensor:
    """Half the squared norm of each row, in float32."""
    rows = tf.cast(rows, tf.float32)
    return 0.5 * tf.reduce_sum(rows * rows, axis=-1)


def nothing_like(vectors: tf.Tensor) -> tf.Tensor:
    """Vectors of width 0, for the half of an `Encoded` that an encoder lacks."""
    return tf.stop_gradient(vectors[..., :0])


def distinct(ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct ids, and each id's place among them."""
    values, places = tf.unique(tf.reshape(ids, [-1]))
    return values, tf.ensure_shape(tf.reshape(places, tf.shape(ids)), ids.shape)


def row_chunks(rows: int) -> list[tf.Tensor]:
    """All ids, in pieces small enough to encode at once."""
    return [tf.range(start, min(start + ROWS_A_CALL, rows)) for start in range(0, rows, ROWS_A_CALL)]


class Encoder(Part):
    """`encoder(ids, batch) -> Encoded`, for the ids `batch["user"]` or `batch["items"]`.

    Attributes:
        rows: the number of ids.
        width: the length of `Encoded.joined()`.
    """

    rows: int
    width: int

    def call(self, ids: tf.Tensor, batch: Batch) -> Encoded:
        raise NotImplementedError

    def encode_all(self) -> Encoded:
        """Every row, as float32 NumPy arrays."""
        chunks = [self(ids, {}) for ids in row_chunks(self.rows)]
        return Encoded(*(np.concatenate(field, dtype=np.float32) for field in zip(*chunks, strict=True)))

    def attention(self) -> Attention | None:
        """The words behind the text features, if there are any."""
        return None


@serializable
class FixedText(Encoder):
    """Text features that no longer train, with the words that they came from."""

    def __init__(self, features: Table, vectors: Table, words: Table, word_weights: Table) -> None:
        super().__init__()
        self.features, self.vectors, self.words, self.word_weights = features, vectors, words, word_weights
        self.rows, self.width = features.shape

    def call(self, ids: tf.Tensor, batch: Batch) -> Encoded:
        text = self.features(ids)
        return Encoded(nothing_like(text), text, tf.zeros_like(ids, tf.float32))

    def attention(self) -> Attention:
        return Attention(self.vectors.numpy(), self.words.numpy(), self.word_weights.numpy())


@serializable
class EmbeddingEncoder(Encoder):
    """Trained embeddings beside the features of a text encoder. `penalty` (λ) weighs the rows in use."""

    def __init__(self, embeddings: Table, text: Encoder | None = None, penalty: float = 0.0) -> None:
        super().__init__()
        self.embeddings, self.text, self.penalty = embeddings, text, penalty
        self.rows = embeddings.shape[0]
        self.width = embeddings.shape[1] + (text.width if text else 0)

    def call(self, ids: tf.Tensor, batch: Batch) -> Encoded:
        embedding = self.embeddings(ids)
        penalty = self.penalty * squared_norm(embedding)
        if self.text is None:
            return Encoded(embedding, nothing_like(embedding), penalty)
        text = self.text(ids, batch)
        return Encoded(embedding, text.text, penalty + text.penalty)

    def attention(self) -> Attention | None:
        return self.text.attention() if self.text else None
