"""Encoders that read running text, for CoNN and Rec-DAN."""

import keras
import tensorflow as tf

from tdar_tf.layers.encoders import Batch, Encoded, Encoder, distinct, nothing_like
from tdar_tf.layers.part import Part, seeds, serializable
from tdar_tf.layers.table import Table


class Reader(Part):
    """From sequences of word ids `[R, T]`, padded at the end with -1, to `factors` features `[R, factors]`."""

    def __init__(self, vectors: Table, factors: int, seed: int = 0) -> None:
        super().__init__()
        self.vectors, self.factors, self.seed = vectors, factors, seed
        *self._seeds, last = seeds(seed, 3)
        self.projection = keras.layers.Dense(factors, kernel_initializer=keras.initializers.GlorotUniform(last))
        self.projection.build((None, factors))

    def call(self, sequences: tf.Tensor) -> tf.Tensor:
        present = tf.cast(sequences >= 0, self.compute_dtype)[..., None]
        # Unit vectors, so that one learning rate suits any kind of word vector.
        words = tf.math.l2_normalize(self.vectors(tf.maximum(sequences, 0)), axis=-1) * present
        return self.projection(self.summarise(words, present))

    def summarise(self, words: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError


@serializable
class ConvolutionReader(Reader):
    """Filters over three words at a time, and the largest response of each."""

    def __init__(self, vectors: Table, factors: int, seed: int = 0) -> None:
        super().__init__(vectors, factors, seed)
        initializer = keras.initializers.HeUniform(self._seeds[0])
        self.filters = keras.layers.Conv1D(factors, 3, padding="same", kernel_initializer=initializer)
        self.filters.build((None, None, vectors.shape[1]))

    def summarise(self, words: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(tf.nn.relu(self.filters(words)) * present, axis=1)


@serializable
class RecurrentReader(Reader):
    """The mean of an LSTM's outputs."""

    def __init__(self, vectors: Table, factors: int, seed: int = 0) -> None:
        super().__init__(vectors, factors, seed)
        self.lstm = keras.layers.LSTM(
            factors,
            return_sequences=True,
            kernel_initializer=keras.initializers.GlorotUniform(self._seeds[0]),
            recurrent_initializer=keras.initializers.Orthogonal(seed=self._seeds[1]),
            seed=seed,
        )
        self.lstm.build((None, None, vectors.shape[1]))

    def summarise(self, words: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self.lstm(words) * present, axis=1) / tf.maximum(tf.reduce_sum(present, axis=1), 1)


@serializable
class SequenceEncoder(Encoder):
    """What a reader makes of each row's text, under dropout. It counts as the embedding, which an adversary moves."""

    def __init__(self, sequences: Table, reader: Reader, dropout: float = 0.0, seed: int = 0) -> None:
        super().__init__()
        self.sequences, self.reader, self.dropout, self.seed = sequences, reader, dropout, seed
        self.drop = keras.layers.Dropout(dropout, seed=seed)
        self.rows, self.width = sequences.shape[0], reader.factors

    def call(self, ids: tf.Tensor, batch: Batch, training: bool = False) -> Encoded:
        rows, places = distinct(ids)
        features = self.drop(tf.gather(self.reader(self.sequences(rows)), places), training=training)
        return Encoded(features, nothing_like(features), tf.zeros_like(ids, tf.float32))
