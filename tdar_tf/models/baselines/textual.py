"""The baselines that know users and items only by their reviews: CoNN and Rec-DAN."""

import keras
import tensorflow as tf

from tdar_tf.data.domain import Domain
from tdar_tf.layers.interactions import MLP, beside_each
from tdar_tf.layers.losses import Loss, Scored
from tdar_tf.layers.part import Part, seeds, serializable
from tdar_tf.layers.table import Table
from tdar_tf.models.baselines.inputs import BaselineSettings
from tdar_tf.models.baselines.readers import ConvolutionReader, Reader, RecurrentReader, SequenceEncoder
from tdar_tf.models.pair import PairModel
from tdar_tf.text.sequences import word_sequences
from tdar_tf.text.vocabulary import Vocabulary


def conn(domain: Domain, vocabulary: Vocabulary, settings: BaselineSettings, seed: int) -> PairModel:
    """DeepCoNN (Zheng et al., 2017): a CNN for users and one for items, joined by a factorisation machine."""
    vectors = Table.of(vocabulary.vectors)
    readers: list[Reader] = [ConvolutionReader(vectors, settings.factors, each) for each in seeds(seed, 2)]
    users, items = _encoders(domain, vocabulary, readers, settings)
    return PairModel(users, items, FactorisationMachine(2 * settings.factors, settings.factors, seed))


def rec_dan_domains(
    source: Domain, target: Domain, vocabulary: Vocabulary, settings: BaselineSettings, seed: int
) -> tuple[PairModel, PairModel]:
    """Rec-DAN's two sides (Wang et al., 2019): shared LSTMs and scoring layers, and no labels on the target."""
    vectors = Table.of(vocabulary.vectors)
    readers: list[Reader] = [RecurrentReader(vectors, settings.factors, each) for each in seeds(seed, 2)]
    interaction = MLP(seed=seed)
    return (
        PairModel(*_encoders(source, vocabulary, readers, settings), interaction),
        PairModel(*_encoders(target, vocabulary, readers, settings), interaction, Unsupervised()),
    )


def _encoders(
    domain: Domain, vocabulary: Vocabulary, readers: list[Reader], settings: BaselineSettings
) -> tuple[SequenceEncoder, SequenceEncoder]:
    users, items = (
        SequenceEncoder(Table.of(sequences), reader, settings.dropout, reader.seed)
        for sequences, reader in zip(word_sequences(domain, vocabulary, settings.max_tokens), readers, strict=True)
    )
    return users, items


@serializable
class FactorisationMachine(Part):
    """A bias, linear terms, and pairwise terms of the given rank, over the `width` features of user and item."""

    def __init__(self, width: int, rank: int, seed: int = 0) -> None:
        super().__init__()
        self.width, self.rank, self.seed = width, rank, seed
        initializer = keras.initializers.RandomNormal(stddev=0.1, seed=seed)
        self.factors = self.add_weight(name="factors", shape=(width, rank), initializer=initializer)
        self.linear = self.add_weight(name="linear", shape=(width,), initializer="zeros")
        self.bias = self.add_weight(name="bias", shape=(), initializer="zeros")

    def call(self, user: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        features = beside_each(user, items)
        pairwise = tf.square(features @ self.factors) - tf.square(features) @ tf.square(self.factors)
        return tf.reduce_sum(features * self.linear, axis=-1) + 0.5 * tf.reduce_sum(pairwise, axis=-1) + self.bias


@serializable
class Unsupervised(Loss):
    """No use of the domain's labels."""

    def __call__(self, scored: Scored) -> tf.Tensor:
        return tf.zeros_like(scored.logits[:, 0])
