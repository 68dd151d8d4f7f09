"""TMN, TCF and TDAR as one would write them on Keras's own Embedding, Adam and `fit`."""

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tdar_tf.layers.adversary import DomainClassifier, GradientReversal
from tdar_tf.layers.encoders import Batch

PENALTY = 0.01


def fixed(values: NDArray[np.float32]) -> keras.layers.Embedding:
    return keras.layers.Embedding(*values.shape, weights=[values], trainable=False)


def cross_entropy(logits: tf.Tensor) -> tf.Tensor:
    labels = tf.broadcast_to(tf.one_hot(0, logits.shape[1]), tf.shape(logits))
    return tf.reduce_mean(tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits), axis=1))


def penalty(*rows: tf.Tensor) -> tf.Tensor:
    return PENALTY * tf.add_n([tf.nn.l2_loss(each) / tf.cast(tf.shape(each)[0], tf.float32) for each in rows])


class Plain(keras.Model):
    def __init__(self) -> None:
        super().__init__()
        self.loss_mean = keras.metrics.Mean("mean_loss")

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = self(batch)[0]
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return {"loss": self.loss_mean(loss)}


class PlainTMN(Plain):
    """Gathers the user's and the item's words for each pair, positive or negative, as the authors' code does."""

    def __init__(
        self, user_words: NDArray[np.int32], item_words: NDArray[np.int32], vectors: NDArray[np.float32], factors: int
    ) -> None:
        super().__init__()
        self.words = [tf.constant(user_words), tf.constant(item_words)]
        self.queries = [keras.layers.Embedding(len(words), factors) for words in (user_words, item_words)]
        self.keys, self.vectors = keras.layers.Embedding(len(vectors), factors), fixed(vectors)

    def features(self, side: int, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        words, queries = tf.gather(self.words[side], ids), self.queries[side](ids)
        logits = tf.linalg.matvec(self.keys(tf.maximum(words, 0)), queries)
        weights = tf.nn.softmax(tf.where(words >= 0, logits, -1e30))
        return tf.linalg.matvec(self.vectors(tf.maximum(words, 0)), weights, transpose_a=True), queries

    def call(self, batch: Batch) -> tuple[tf.Tensor]:
        users, user_queries = self.features(0, tf.broadcast_to(batch["user"][:, None], batch["items"].shape))
        items, item_queries = self.features(1, batch["items"])
        return (cross_entropy(tf.reduce_sum(users * items, axis=-1)) + penalty(user_queries, item_queries),)


class PlainTCF(Plain):
    def __init__(self, text: NDArray[np.float32], factors: int) -> None:
        super().__init__()
        self.users, self.items = (keras.layers.Embedding(len(text), factors) for _ in range(2))
        self.user_text, self.item_text = fixed(text), fixed(text)

    def call(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The loss, and the representations of the users and of their positive items."""
        user_rows, item_rows = self.users(batch["user"]), self.items(batch["items"])
        user = tf.concat([user_rows, self.user_text(batch["user"])], axis=-1)
        items = tf.concat([item_rows, self.item_text(batch["items"])], axis=-1)
        return cross_entropy(tf.linalg.matvec(items, user)) + penalty(user_rows, item_rows), user, items[:, 0]


class PlainTDAR(Plain):
    def __init__(self, text: NDArray[np.float32], factors: int) -> None:
        super().__init__()
        self.source, self.target = PlainTCF(text, factors), PlainTCF(text, factors)
        self.reversal = GradientReversal()
        self.classifiers = [DomainClassifier(factors + text.shape[1], seed=seed) for seed in range(2)]
        self.adams = [keras.optimizers.Adam() for _ in range(4)]

    def call(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        (source_loss, *sources), (target_loss, *targets) = self.source(batch["source"]), self.target(batch["target"])
        domain_loss = sum(
            tf.reduce_mean(tf.nn.softplus(sign * classifier(self.reversal(rows))))
            for sign, domain in ((1, sources), (-1, targets))
            for classifier, rows in zip(self.classifiers, domain, strict=True)
        )
        return source_loss, target_loss, domain_loss

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with tf.GradientTape(persistent=True) as tape:
            source_loss, target_loss, domain_loss = self(batch)
        sources, targets = self.source.trainable_weights, self.target.trainable_weights
        classifiers = [weight for classifier in self.classifiers for weight in classifier.trainable_weights]
        gradients = [tape.gradient(source_loss, sources), tape.gradient(target_loss, targets)]
        gradients += tape.gradient(domain_loss, [sources + targets, classifiers])
        groups = [sources, targets, sources + targets, classifiers]
        for adam, gradient, weights in zip(self.adams, gradients, groups, strict=True):
            adam.apply(gradient, weights)
        return {"loss": self.loss_mean(source_loss + target_loss)}
