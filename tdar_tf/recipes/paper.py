"""The paper's stages: words, then TMN on each domain, then TCF, and with a source TDAR."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tdar_tf.cache import SOURCE_SEED, Workspace
from tdar_tf.config import Settings, SplitSettings, TextSettings
from tdar_tf.data.domain import Domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.errors import InputError
from tdar_tf.layers.interactions import MLP
from tdar_tf.layers.losses import PositivesOnly
from tdar_tf.models.tcf import TCF
from tdar_tf.models.tdar import TDAR
from tdar_tf.models.tmn import TMN
from tdar_tf.recipes.fitted import Embeddings, Fitted
from tdar_tf.recipes.trainer import Trained, Trainer
from tdar_tf.text.pretrained import LEARNED, vectors_digest
from tdar_tf.text.vocabulary import Vocabulary, build_vocabulary
from tdar_tf.text.word_sets import word_sets
from tdar_tf.training.batches import DomainBatches, PairBatches
from tdar_tf.training.strategy import choose_strategy

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Side:
    """One domain, "source" or "target", with its words. Each method that trains is a stage."""

    name: str
    settings: Settings
    trainer: Trainer
    vocabulary: Vocabulary

    def batches(self, negatives: int | None = None) -> PairBatches:
        training = self.settings.training
        negatives = training.negatives if negatives is None else negatives
        return PairBatches(self.trainer.train, training.batch_size, negatives, self.trainer.seed)

    def tmn(self) -> Trained:
        tmn, max_words = self.settings.tmn, self.settings.text.max_words
        users, items = word_sets(self.trainer.train, self.vocabulary, max_words)
        with choose_strategy().scope():
            model = TMN.from_words(
                users, items, self.vocabulary.vectors, tmn.factors, tmn.penalty, seed=self.trainer.seed
            )
        inputs = [self.vocabulary, max_words, tmn]
        return self.trainer.fit(f"{self.name}-tmn", model, self.batches(), inputs, optimizer=tmn.rate)

    def tcf(self, tmn: Trained, rate: float, penalty: float) -> Trained:
        tcf = self.settings.tcf
        with choose_strategy().scope():
            interaction = self.trainer.extensions.fresh_interaction(self.trainer.seed)
            if interaction is None and tcf.interaction == "mlp":
                interaction = MLP(seed=self.trainer.seed)
            model = TCF.from_text(tmn.model, tcf.factors, penalty, interaction, seed=self.trainer.seed)
        inputs = [tmn, tcf.factors, tcf.interaction, penalty]
        return self.trainer.fit(f"{self.name}-tcf", model, self.batches(), inputs, optimizer=rate)


def fit_paper(settings: Settings, trainer: Trainer, source: Domain | None) -> Fitted:
    target, source_side = sides(settings, trainer, source)
    if source_side is not None:
        return fit_tdar(source_side, target)
    tmn = target.tmn()
    tcf = target.tcf(tmn, settings.tcf.rate, settings.tcf.penalty)
    return _fitted(target, [tmn, tcf], model="TCF", after=_embeddings(target=tcf.model))


def sides(settings: Settings, trainer: Trainer, source: Domain | None) -> tuple[Side, Side | None]:
    """The target and the source, with word vectors in one space. The source has validation rows of its own."""
    workspace = trainer.workspace
    if source is None:
        return Side("target", settings, trainer, vocabulary_of([trainer.train], settings.text, workspace)), None
    try:
        split = split_domain(source, SplitSettings(method="random"), SOURCE_SEED)
    except InputError as error:
        raise InputError(f"In the source: {error}") from error
    # Pretrained vectors are one space already, so the source's stages need not know the target.
    shared = settings.text.vectors != LEARNED
    if shared:
        source_words = vocabulary_of([split.train], settings.text, workspace, shared)
        target_words = vocabulary_of([trainer.train], settings.text, workspace)
    else:
        source_words = target_words = vocabulary_of([split.train, trainer.train], settings.text, workspace)
    source_trainer = Trainer(
        workspace,
        settings.training,
        split.train,
        split.validation,
        SOURCE_SEED,
        trainer.extensions,
        max_steps=settings.training.source_steps,
        shared=shared,
    )
    return Side("target", settings, trainer, target_words), Side("source", settings, source_trainer, source_words)


def vocabulary_of(
    domains: Sequence[Domain], settings: TextSettings, workspace: Workspace, shared: bool = False
) -> Vocabulary:
    def build(folder: Path) -> None:
        logger.info("Building the vocabulary, with %s vectors", settings.vectors)
        build_vocabulary(domains, settings).save(folder)

    inputs = [domains, vectors_digest(settings.vectors), settings.model_dump(exclude={"vectors", "max_words"})]
    return Vocabulary.load(workspace.stage("words", inputs, build, shared).folder)


def fit_tdar(source: Side, target: Side) -> Fitted:
    """Section 4.2: the source starts from its trained TCF, and the target learns from positives alone."""
    tdar, factors, seed = target.settings.tdar, target.settings.tcf.factors, target.trainer.seed
    source_tmn = source.tmn()
    source_tcf = source.tcf(source_tmn, source.settings.tdar.source_rate, source.settings.tdar.source_penalty)
    target_tmn = target.tmn()
    with choose_strategy().scope():
        source_model, interaction = source_tcf.model, source_tcf.model.interaction
        if tdar.joint_text:
            source_model = TCF.from_text(source_tmn.model, factors, tdar.source_penalty, interaction, joint=True)
            for side in ("user_encoder", "item_encoder"):
                trained = getattr(source_tcf.model, side).embeddings
                getattr(source_model, side).embeddings.set_weights(trained.get_weights())
        target_model = TCF.from_text(
            target_tmn.model, factors, tdar.target_penalty, interaction, PositivesOnly(), tdar.joint_text, seed
        )
        model = TDAR(source_model, target_model, seed)
    before = _embeddings(source=source_model, target=target_model)
    aligned = target.trainer.fit(
        "tdar",
        model,
        DomainBatches(source.batches(), target.batches(negatives=0)),
        [source_tcf, target_tmn, tdar],
        source_rate=tdar.source_rate,
        target_rate=tdar.target_rate,
        classifier_rate=tdar.classifier_rate,
        adversarial_rate=tdar.adversarial_rate,
    )
    return _fitted(
        target,
        [source_tmn, source_tcf, target_tmn, aligned],
        model="TDAR",
        before=before,
        after=_embeddings(source=source_model, target=target_model),
        source_used=True,
        adversary_weight=tdar.adversarial_rate,
    )


def _fitted(target: Side, stages: Sequence[Trained], **findings: Any) -> Fitted:
    curves = {stage.name: stage.curves for stage in stages}
    choices = {stage.name: stage.epochs for stage in stages}
    return Fitted(stages[-1].model.scorer(), target.vocabulary.words, curves, choices, **findings)


def _embeddings(**models: TCF) -> Embeddings:
    """What the domain classifiers see."""
    embeddings: Embeddings = {"users": {}, "items": {}}
    for domain, model in models.items():
        for kind, table in zip(embeddings, model.tables(), strict=True):
            embeddings[kind][domain] = np.hstack([table.embedding, table.text])
    return embeddings
