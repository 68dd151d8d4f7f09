"""Text-enhanced Domain Adaptation Recommendation (paper, section 4.2)."""

from typing import Any

import keras
import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.layers.adversary import DomainClassifier, GradientReversal
from tdar_tf.layers.encoders import Batch, Encoded
from tdar_tf.layers.interactions import InnerProduct
from tdar_tf.layers.part import seeds, serializable
from tdar_tf.models.base import Model, descend
from tdar_tf.models.pair import PairModel
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.training.row_adam import RowAdam
from tdar_tf.training.steps import Logs, global_mean

RATES = ("source_rate", "target_rate", "classifier_rate", "adversarial_rate")


@serializable
class TDAR(Model):
    """Two TCFs that share an interaction function, and two classifiers (Φ) that their embeddings learn to puzzle.

    The TCFs train in place, each with its own loss. In the paper the source's is already trained, and the target's
    loss is `PositivesOnly`. Batches come from `DomainBatches`.

    >>> import numpy as np
    >>> from tdar_tf.layers.losses import PositivesOnly
    >>> from tdar_tf.models.tcf import TCF, TMN
    >>> words = np.array([[0, 1], [2, -1]])
    >>> text = TMN.from_words(words, words, np.eye(3))
    >>> source = TCF.from_text(text)
    >>> target = TCF.from_text(text, interaction=source.interaction, loss=PositivesOnly())
    >>> TDAR(source, target).compile(source_rate=0.01, target_rate=0.005)
    """

    def __init__(self, source: PairModel, target: PairModel, seed: int = 0) -> None:
        super().__init__()
        shared = source.interaction is target.interaction
        if not (shared or type(source.interaction) is type(target.interaction) is InnerProduct):
            raise InputError("The domains share one layer: build the target with interaction=source.interaction.")
        widths = [(model.user_encoder.width, model.item_encoder.width) for model in (source, target)]
        if widths[0] != widths[1]:
            raise InputError(f"The domains need the same factors and word vectors; their widths are {widths}.")
        self.source, self.target, self.seed = source, target, seed
        user_seed, item_seed = seeds(seed, 2)
        self.reversal = GradientReversal()
        self.user_classifier = DomainClassifier(source.user_encoder.width, seed=user_seed)
        self.item_classifier = DomainClassifier(source.item_encoder.width, seed=item_seed)

    def compile(  # type: ignore[override]
        self,
        source_rate: float = 0.01,
        target_rate: float = 0.005,
        classifier_rate: float = 0.001,
        adversarial_rate: float = 0.001,
        steps_per_execution: int = 32,
        run_eagerly: bool = False,
    ) -> None:
        """The rates are η^s, η^t, η+ and η-. Adam would cancel a scaled loss, so each has an Adam of its own.

        Callbacks see `optimizer.learning_rate`: the target's rate, or the largest if that is 0. When they change it,
        all four change in proportion.
        """
        rates = (source_rate, target_rate, classifier_rate, adversarial_rate)
        if not all(rate >= 0 for rate in rates):
            raise InputError(f"TDAR's rates must be 0 or more; got {rates}.")
        lead = target_rate or max(rates) or 1.0
        super().compile(lead, steps_per_execution, run_eagerly)

        def follower(rate: float, weights: list[keras.Variable]) -> RowAdam:
            optimizer = RowAdam(lambda: rate / lead * self.optimizer.learning_rate.value)
            optimizer.build(weights)
            return optimizer

        self._compiled_rates = dict(zip(RATES, rates, strict=True))
        with self.distribute_strategy.scope():
            self.source_optimizer = follower(source_rate, self.source.trainable_weights)
            self.target_optimizer = follower(target_rate, self.target.trainable_weights)
            self.classifier_optimizer = follower(classifier_rate, self._classifier_weights())
            self.adversarial_optimizer = follower(adversarial_rate, self._encoder_weights())

    def train_step(self, batch: Batch) -> Logs:
        with tf.GradientTape(persistent=True) as tape:
            source = self.source.scored(batch["source"], training=True)
            target = self.target.scored(batch["target"], training=True)
            source_loss, target_loss = self.source.batch_loss(source), self.target.batch_loss(target)
            user_loss, user_accuracy = self._classify(self.user_classifier, source.user, target.user)
            item_loss, item_accuracy = self._classify(
                self.item_classifier, *map(_positives, (source.items, target.items))
            )
            domain_loss = user_loss + item_loss

        # A TCF's weights are its embeddings and the shared Θ. All gradients are taken before any weight moves.
        sources, targets = self.source.trainable_weights, self.target.trainable_weights
        encoders, classifiers = self._encoder_weights(), self._classifier_weights()
        by_source, by_target = tape.gradient(source_loss, sources), tape.gradient(target_loss, targets)
        reversed_, by_domain = tape.gradient(domain_loss, [encoders, classifiers])
        reversed_ = [_nonzero_rows(gradient) for gradient in reversed_]
        descend(self.source_optimizer, by_source, sources)  # Equations 8 and 9: η^s ∇L^s
        descend(self.target_optimizer, by_target, targets)  # Equations 8 and 10: η^t ∇L^t
        descend(self.adversarial_optimizer, reversed_, encoders)  # Equations 9 and 10: -η- ∇L^u and ∇L^i
        descend(self.classifier_optimizer, by_domain, classifiers)  # Equation 11: η+ ∇L^u and ∇L^i
        self.optimizer.iterations.assign_add(1)
        return {
            "loss": source_loss + target_loss,
            "source_loss": source_loss,
            "target_loss": target_loss,
            "user_domain_loss": user_loss,
            "item_domain_loss": item_loss,
            "user_accuracy": user_accuracy,
            "item_accuracy": item_accuracy,
        }

    def _classify(self, classifier: DomainClassifier, *domains: Encoded) -> tuple[tf.Tensor, tf.Tensor]:
        """L^u or L^i, and the balanced accuracy. The text features are the anchor, so the adversary leaves them."""
        embeddings = self.reversal(tf.concat([each.embedding for each in domains], axis=0))
        text = tf.stop_gradient(tf.concat([each.text for each in domains], axis=0))
        logits = classifier(tf.concat([embeddings, text], axis=-1))
        source, target = tf.split(logits, [tf.shape(domains[0].text)[0], -1])
        loss = global_mean(tf.nn.softplus(source)) + global_mean(tf.nn.softplus(-target))
        right = global_mean(tf.cast(source <= 0, tf.float32)) + global_mean(tf.cast(target > 0, tf.float32))
        return loss, right / 2

    def _classifier_weights(self) -> list[keras.Variable]:
        return self.user_classifier.trainable_weights + self.item_classifier.trainable_weights

    def _encoder_weights(self) -> list[keras.Variable]:
        others = {id(weight) for weight in self._classifier_weights() + self.source.interaction.trainable_weights}
        return [weight for weight in self.trainable_weights if id(weight) not in others]

    def _optimized_weights(self) -> list[keras.Variable]:
        return []  # `optimizer` only holds the rate that callbacks change, and counts the steps.

    @property
    def rates(self) -> dict[str, float]:
        """The four rates as they stand."""
        return {name: float(each.learning_rate) for name, each in zip(RATES, self.optimizers[1:], strict=True)}

    @property
    def optimizers(self) -> list[keras.optimizers.Optimizer]:
        followers = [
            self.source_optimizer,
            self.target_optimizer,
            self.classifier_optimizer,
            self.adversarial_optimizer,
        ]
        return [self.optimizer, *followers]

    def get_compile_config(self) -> dict[str, Any]:
        return {**self._compiled_rates, "steps_per_execution": self.steps_per_execution} if self.compiled else {}

    def call(self, batch: Batch, training: bool = False) -> tf.Tensor:
        """The target's logits, for a batch of the target."""
        return self.target(batch, training=training)

    def scorer(self, words: bool = True) -> Scorer:
        return self.target.scorer(words)


def _positives(items: Encoded) -> Encoded:
    """Sampled negatives would tell the domains apart by how they were drawn."""
    return Encoded(*(field[:, 0] for field in items))


def _nonzero_rows(gradient: Any) -> Any:
    """The negatives' rows are in the adversary's gradient as zeros. Its Adam should neither move nor pay for them."""
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    kept = tf.where(tf.reduce_sum(tf.abs(gradient.values), axis=tf.range(1, tf.rank(gradient.values))) != 0)[:, 0]
    return tf.IndexedSlices(tf.gather(gradient.values, kept), tf.gather(gradient.indices, kept), gradient.dense_shape)
