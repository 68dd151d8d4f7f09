"""The form that TMN, TCF and most baselines share."""

import keras
import numpy as np
import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.layers.encoders import Batch, Encoded, Encoder
from tdar_tf.layers.interactions import InnerProduct
from tdar_tf.layers.losses import CrossEntropy, Loss, Scored
from tdar_tf.layers.part import serializable
from tdar_tf.models.base import Model, descend
from tdar_tf.retrieval.embedding import EmbeddingScorer
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.retrieval.words import Words
from tdar_tf.training.steps import Logs, global_mean


@serializable
class PairModel(Model):
    """A user encoder, an item encoder, an interaction function (the inner product) and a loss (cross entropy).

    A batch holds `user` `[B]` and `items` `[B, C]`, the positive first. Other keys reach the parts untouched, and
    `signals` is also passed to the interaction function by that name.
    """

    def __init__(
        self,
        user_encoder: Encoder,
        item_encoder: Encoder,
        interaction: keras.layers.Layer | None = None,
        loss: Loss | None = None,
    ) -> None:
        super().__init__()
        self.user_encoder, self.item_encoder = user_encoder, item_encoder
        self.interaction = interaction or InnerProduct()
        self.loss = loss or CrossEntropy()
        self._build_interaction(self.interaction)

    def _build_interaction(self, interaction: keras.layers.Layer) -> None:
        if interaction.built:
            return
        logits = interaction(tf.zeros((2, self.user_encoder.width)), tf.zeros((2, 3, self.item_encoder.width)))
        if logits.shape != (2, 3):
            raise InputError(
                "An interaction function maps users [B, D] and items [B, C, D] to logits [B, C]. "
                f"For B = 2 and C = 3, {type(interaction).__name__} gave the shape {logits.shape}."
            )

    def scored(self, batch: Batch, training: bool = False) -> Scored:
        user = self.user_encoder(batch["user"], batch, training=training)
        items = self.item_encoder(batch["items"], batch, training=training)
        signals = {"signals": batch["signals"]} if "signals" in batch else {}
        logits = [self.interaction(*both, training=training, **signals) for both in self._operands(user, items)]
        return Scored(tf.cast(tf.add_n(logits), tf.float32), user, items, batch)

    def _operands(self, user: Encoded, items: Encoded) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """An inner product is the sum of its halves', which spares joining them and the gradient of fixed text."""
        if type(self.interaction) is InnerProduct and user.text.shape[-1] == items.text.shape[-1]:
            halves = (user.embedding, items.embedding), (user.text, items.text)
            return [half for half in halves if half[0].shape[-1] != 0]
        return [(user.joined(), items.joined())]

    def call(self, batch: Batch, training: bool = False) -> tf.Tensor:
        """Logits `[B, C]`."""
        return self.scored(batch, training).logits

    def batch_loss(self, scored: Scored) -> tf.Tensor:
        """The loss, the penalty on the batch's rows and the interaction function's own, over the global batch."""
        penalty = scored.user.penalty + tf.reduce_sum(scored.items.penalty, axis=1)
        own = [tf.nn.scale_regularization_loss(tf.cast(each, tf.float32)) for each in self.interaction.losses]
        return tf.add_n([global_mean(self.loss(scored) + penalty), *own])

    def train_step(self, batch: Batch) -> Logs:
        with tf.GradientTape() as tape:
            loss = self.batch_loss(self.scored(batch, training=True))
        descend(self.optimizer, tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return {"loss": loss}

    def tables(self) -> tuple[Encoded, Encoded]:
        """Every user and every item, as NumPy arrays."""
        return self.user_encoder.encode_all(), self.item_encoder.encode_all()

    def scorer(self, words: bool = True) -> Scorer:
        users, items = (np.hstack([side.embedding, side.text]) for side in self.tables())
        return EmbeddingScorer(users, items, self._interaction_copy(), self._words() if words else None)

    def _interaction_copy(self) -> keras.layers.Layer | None:
        """A float32 copy on one device; None stands for the inner product, which an index can serve."""
        if type(self.interaction) is InnerProduct:
            return None
        config, kind = keras.saving.serialize_keras_object(self.interaction), type(self.interaction)
        copy = keras.saving.deserialize_keras_object(config, custom_objects={kind.__name__: kind})
        for layer in copy._flatten_layers():
            layer.dtype_policy = "float32"
        self._build_interaction(copy)
        copy.set_weights(self.interaction.get_weights())
        return copy

    def _words(self) -> Words | None:
        users, items = self.user_encoder.attention(), self.item_encoder.attention()
        if users is None or items is None:
            return None
        vectors = np.pad(users.vectors, [(0, 0), (self.user_encoder.width - users.vectors.shape[1], 0)])
        return Words(vectors, users.words.astype(np.int32), users.weights, items.words.astype(np.int32), items.weights)
