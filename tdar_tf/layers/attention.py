"""Attention over each user's and item's set of words (paper, section 3)."""

import numpy as np
import tensorflow as tf

from tdar_tf.layers.encoders import (
    Attention,
    Batch,
    Encoded,
    Encoder,
    FixedText,
    distinct,
    nothing_like,
    row_chunks,
    squared_norm,
)
from tdar_tf.layers.part import Part, serializable
from tdar_tf.layers.products import dot_rows, sum_rows
from tdar_tf.layers.table import Table


@serializable
class WordAttention(Part):
    """Weighs fixed word `vectors` (S) by the softmax of a query's inner products with the words' `keys` (T).

    >>> attention = WordAttention(Table.of(np.eye(3)), Table((3, 8)))
    >>> features, weights, _ = attention(tf.zeros((1, 8)), tf.constant([[0, 2, -1]]))
    >>> features.numpy()
    array([[0.5, 0. , 0.5]], dtype=float32)
    """

    def __init__(self, vectors: Table, keys: Table) -> None:
        super().__init__()
        self.vectors, self.keys = vectors, keys

    def call(self, queries: tf.Tensor, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Features `[R, K1]`, weights `[R, W]` and the mean squared norm of the keys `[R]`, for words padded with -1.

        A row with no words gets zeros.
        """
        present = tf.cast(words >= 0, tf.float32)
        used, places = distinct(tf.maximum(words, 0))
        # The sparse products exist only in float32.
        queries, keys, vectors = (tf.cast(each, tf.float32) for each in (queries, self.keys(used), self.vectors(used)))
        norms = tf.reduce_sum(tf.gather(squared_norm(keys), places) * present, axis=1)
        places = tf.where(words >= 0, places, -1)
        logits = dot_rows(queries, keys, places)
        weights = tf.nn.softmax(logits + (present - 1) * 1e30) * present
        features = tf.cast(sum_rows(weights, vectors, places), self.compute_dtype)
        return features, weights, norms / tf.maximum(tf.reduce_sum(present, axis=1), 1)


@serializable
class WordEncoder(Encoder):
    """Text features from each row's `words` and its trained query (P or Q). Repeated ids are computed once."""

    def __init__(self, words: Table, queries: Table, word_attention: WordAttention, penalty: float = 0.0) -> None:
        super().__init__()
        self.words, self.queries, self.word_attention, self.penalty = words, queries, word_attention, penalty
        self.rows, self.width = words.shape[0], word_attention.vectors.shape[1]

    def call(self, ids: tf.Tensor, batch: Batch) -> Encoded:
        rows, places = distinct(ids)
        queries = self.queries(rows)
        features, _, key_norms = self.word_attention(queries, self.words(rows))
        text = tf.gather(features, places)
        penalty = self.penalty * tf.gather(squared_norm(queries) + key_norms, places)
        return Encoded(nothing_like(text), text, penalty)

    def attention(self) -> Attention:
        weights = [self.word_attention(self.queries(ids), self.words(ids))[1] for ids in row_chunks(self.rows)]
        return Attention(self.word_attention.vectors.numpy(), self.words.numpy(), np.concatenate(weights))

    def fixed(self) -> FixedText:
        """The features as they stand, computed once."""
        features, weights = Table.of(self.encode_all().text), Table.of(self.attention().weights)
        return FixedText(features, self.word_attention.vectors, self.words, weights)
