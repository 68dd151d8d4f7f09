"""The default recipe's TCF and TDAR: the paper's classes, made of other parts."""

from dataclasses import dataclass, replace
from typing import Any

from tdar_tf.config import SignalSettings
from tdar_tf.layers.encoders import EmbeddingEncoder, GivenText, PooledEncoder
from tdar_tf.layers.interactions import SignalInteraction
from tdar_tf.layers.losses import CrossEntropy, Softmax
from tdar_tf.layers.table import Table
from tdar_tf.models.tcf import TCF
from tdar_tf.models.tdar import TDAR
from tdar_tf.recipes.evidence_stages import Prepared
from tdar_tf.recipes.trainer import Plan, Trained, Trainer
from tdar_tf.signals.examples import ListBatches, ListValidation
from tdar_tf.signals.matrices import Dense
from tdar_tf.signals.names import SIGNALS
from tdar_tf.signals.scaling import signal_mask
from tdar_tf.signals.scorer import SignalScorer
from tdar_tf.training.batches import DomainBatches
from tdar_tf.training.strategy import choose_strategy

RATE_DECAY = 0.5
CLASSIFIER_RATE = 0.003
# Where the linear term starts, and what ranks if no user has two items to learn from.
FIRST_WEIGHTS = {"popularity": 0.5, "near_topics": 0.3, "one_step": 0.1}


@dataclass(frozen=True)
class Learner:
    """One domain's lists, read with or without the signals that come from the source's words and from dates."""

    prepared: Prepared
    trainer: Trainer
    settings: SignalSettings
    source_words: bool
    dated: bool = False

    @property
    def mask(self) -> Dense:
        lacking = [group for group, given in (("source", self.source_words), ("time", self.dated)) if not given]
        return signal_mask([*self.settings.without, *lacking])

    @property
    def examples(self) -> int:
        return len(self.prepared.training["user"])

    @property
    def validator(self) -> ListValidation | None:
        lists = self.prepared.validation
        return ListValidation(lists, self.mask) if lists and len(lists["user"]) else None

    def new_tcf(self, interaction: SignalInteraction | None = None) -> TCF:
        settings, seed = self.settings, self.trainer.seed
        # These text features anchor the alignment, since both domains have them in one space.
        anchors = self.prepared.tables["broad_source_topics"]
        if interaction is None:
            penalty = settings.penalty / max(self.examples, 100)
            interaction = SignalInteraction(len(SIGNALS), settings.factors, settings.units, penalty, seed)
            interaction.linear.assign([[FIRST_WEIGHTS.get(name, 0.0)] for name in SIGNALS])
        embeddings = Table((len(anchors), settings.factors), seed=seed)
        items = EmbeddingEncoder(embeddings, GivenText(Table.of(anchors)), settings.factor_penalty)
        loss = Softmax(focus=settings.focus) if settings.loss == "softmax" else CrossEntropy()
        return TCF(PooledEncoder(items), items, interaction, loss)

    def tcf(self, name: str) -> Trained:
        with choose_strategy().scope():
            model = self.new_tcf()
        return self._fit(name, model, self.batches(), [], optimizer=self.settings.rate)

    def tdar(self, name: str, source: "Learner", start: Trained, weight: float, adversarial_rate: float) -> Trained:
        """Θ and the source's embeddings begin as the source's own TCF, `start`, left them."""
        with choose_strategy().scope():
            target_model = self.new_tcf()
            model = TDAR(source.new_tcf(target_model.interaction), target_model, self.trainer.seed)
        model.source.set_weights(start.model.get_weights())
        return self._fit(
            name,
            model,
            DomainBatches(source.batches(), self.batches()),
            [start],
            source_rate=self.settings.rate * weight / (1 + weight),
            target_rate=self.settings.rate / (1 + weight),
            classifier_rate=CLASSIFIER_RATE,
            adversarial_rate=adversarial_rate,
        )

    def scorer(self, model: TCF) -> SignalScorer:
        tables = self.prepared.tables
        scaling = tables["scaling"].copy()
        scaling[-1] *= self.mask
        trained = {"scaling": scaling, "embeddings": model.item_encoder.embeddings.numpy()}
        return SignalScorer(tables | trained, model.interaction.get_weights())

    def batches(self) -> ListBatches:
        return ListBatches(self.prepared.training, self.mask, self.settings.batch_size, self.trainer.seed)

    def _fit(self, name: str, model: Any, batches: Any, inputs: list[object], **rates: float) -> Trained:
        plan = Plan(self.settings.epochs, self.settings.steps, RATE_DECAY, self.validator)
        read = self.settings.model_dump(exclude={"source_weights", "adversarial_rates"})
        trainer = replace(self.trainer, plan=plan)
        return trainer.fit(name, model, batches, [self.prepared, self.source_words, read, inputs], **rates)
