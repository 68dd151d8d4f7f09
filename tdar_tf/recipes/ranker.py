"""The default recipe: TDAR with an interaction function over signals, where validation decides what the source adds."""

import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.evaluation.statistics import estimate
from tdar_tf.models.tcf import TCF
from tdar_tf.recipes.evidence_stages import Prepared, attention_of, prepare, train_attention
from tdar_tf.recipes.fitted import Embeddings, Fitted
from tdar_tf.recipes.folds import asks_about_the_future, folds, held_out
from tdar_tf.recipes.paper import vocabulary_of
from tdar_tf.recipes.ranking_stages import Learner
from tdar_tf.recipes.source_stages import Source, density_level
from tdar_tf.recipes.trainer import Trained, Trainer
from tdar_tf.signals.evidence import Lexicon
from tdar_tf.signals.rows import Rows
from tdar_tf.signals.transfer import SourceWords

logger = logging.getLogger(__name__)

_USERS_SHOWN = 2000
# In log likelihood a pair. A smaller gain is no reason to credit the source or the adversary.
_TIE = 0.0005


class Use(NamedTuple):
    """How much the source counts: not at all (None), by its words alone (0), or with this weight in TDAR."""

    weight: float | None = None
    adversarial_rate: float = 0.0

    @property
    def stage(self) -> str:
        if not self.weight:
            return "target-tcf" if self.weight is None else "target-tcf-source-words"
        return f"tdar-weight-{self.weight:g}-adversary-{self.adversarial_rate:g}"


def fit_default(settings: Settings, trainer: Trainer, source: Domain | None, choices: dict[str, Any] | None) -> Fitted:
    recipe = Recipe(settings, trainer, source, choices or {})
    if not recipe.target.examples:
        logger.warning("No user has two liked items to learn from, so items rank by popularity and by their words.")
        return recipe.untrained()
    if choices is not None:
        return recipe.fitted(Use(*choices.get("source", ())))
    alone = recipe.fitted(Use())
    if source is None or recipe.target.validator is None:
        return alone
    best = recipe.best([Use(), *map(Use, settings.signals.source_weights)])
    if best.weight:
        best = recipe.best([best, *(Use(best.weight, rate) for rate in settings.signals.adversarial_rates)])
    return replace(recipe.fitted(best), control=alone)


class Recipe:
    """The target's examples, and the models that have been fitted to them."""

    def __init__(self, settings: Settings, trainer: Trainer, source: Domain | None, choices: dict[str, Any]) -> None:
        self.settings, self.trainer = settings, trainer
        self.trained: dict[str, Trained] = {}
        rejected = "source" in choices and Use(*choices["source"]).weight is None
        self.source = None if source is None or rejected else Source.of(source, settings, trainer)
        self.vocabulary = vocabulary_of([trainer.train], settings.text, trainer.workspace)
        may_be_dated = "time" not in settings.signals.without
        dated = choices.get("dated", may_be_dated and asks_about_the_future(trainer.train, trainer.validation))
        rows = Rows.from_domain(trainer.train, self.vocabulary.words, dated)
        if "attention" not in choices:
            tmn = train_attention("target-tmn", rows, self.vocabulary, settings, trainer)
            self.trained = {tmn.name: tmn} if tmn else {}
            choices = {"attention": attention_of(tmn).tolist(), "density_level": density_level(rows)}
        self.choices = {name: choices[name] for name in ("attention", "density_level")} | {"dated": dated}
        self.target = Learner(self._prepared(rows), trainer, settings.signals, source_words=False, dated=dated)

    def _prepared(self, rows: Rows) -> Prepared:
        settings, trainer, words = self.settings, self.trainer, self.vocabulary.words

        def build(folder: Path) -> None:
            taught = (
                SourceWords.load(self.source.words.folder, words) if self.source else SourceWords.nothing(len(words))
            )
            attention = np.array(self.choices["attention"], np.float32)
            lexicon = Lexicon(self.vocabulary.vectors, attention, taught, settings.text.max_words)
            rng = np.random.default_rng(trainer.seed)
            validation = None if trainer.validation is None else held_out(rows, trainer.validation, settings, rng)
            prepare(folder, rows, folds(rows, settings, rng), validation, lexicon, settings, rng)

        read = settings.signals.model_dump(include={"folds", "examples", "leave_out_review"})
        given = [trainer.train, trainer.validation, self.vocabulary, self.source and self.source.words, self.choices]
        chosen = [trainer.seed, read, settings.text, settings.repeats, settings.training.validation_users]
        return Prepared.load(trainer.workspace.stage("target-lists", [given, chosen], build))

    def train(self, use: Use) -> Trained:
        if use.stage not in self.trained:
            target = self._learner(use)
            if use.weight and (source := self._source_learner).examples:
                if "source-tcf" not in self.trained:
                    self.trained["source-tcf"] = source.tcf("source-tcf")
                self.trained[use.stage] = target.tdar(
                    use.stage, source, self.trained["source-tcf"], use.weight, use.adversarial_rate
                )
            else:
                self.trained[use.stage] = target.tcf(use.stage)
        return self.trained[use.stage]

    def best(self, uses: list[Use]) -> Use:
        """Each must beat the best before it. TDAR changes every weight, so its gain must also be clear of noise."""
        best, *others = uses
        for use in others:
            gain = estimate(self.likelihoods(use) - self.likelihoods(best))
            if gain.mean > _TIE and (gain.significant or not use.weight):
                best = use
        return best

    def likelihoods(self, use: Use) -> NDArray[np.float64]:
        """Of each validation pair."""
        validator = self._learner(use).validator
        assert validator is not None
        return validator.by_pair(self.train(use).model)[0].astype(np.float64)

    def fitted(self, use: Use) -> Fitted:
        trained = self.train(use)
        target, before = self._learner(use), Embeddings()
        model = getattr(trained.model, "target", trained.model)
        after = _embeddings(target=(target, model))
        if model is not trained.model:
            source = self._source_learner
            start = self.trained["source-tcf"].model
            before = _embeddings(source=(source, start), target=(target, target.new_tcf()))
            after = _embeddings(source=(source, trained.model.source), target=(target, model))
        return Fitted(
            target.scorer(model),
            self.vocabulary.words,
            curves={name: each.curves for name, each in self.trained.items()},
            choices={**self.choices, "source": list(use), use.stage: trained.epochs},
            after=after,
            before=before,
            source_used=use.weight is not None,
            adversary_weight=use.adversarial_rate,
        )

    def untrained(self) -> Fitted:
        model = self.target.new_tcf()
        return Fitted(self.target.scorer(model), self.vocabulary.words, {}, self.choices, {})

    def _learner(self, use: Use) -> Learner:
        return replace(self.target, source_words=use.weight is not None)

    @cached_property
    def _source_learner(self) -> Learner:
        """The source's own words would flatter its lists, so they are hidden there."""
        assert self.source is not None
        prepared = self.source.prepared(self.choices["density_level"])
        return Learner(prepared, self.source.trainer, self.settings.signals, source_words=False)


def _embeddings(**domains: tuple[Learner, TCF]) -> Embeddings:
    """What the domain classifiers see: every item, and the users of some examples."""
    embeddings: Embeddings = {"users": {}, "items": {}}
    for domain, (learner, model) in domains.items():
        history = learner.prepared.training["history"][:_USERS_SHOWN]
        users = model.user_encoder(history[:, 0], {"history": history})
        embeddings["users"][domain] = np.asarray(users.joined(), np.float32)
        embeddings["items"][domain] = np.hstack(model.item_encoder.encode_all()[:2])
    return embeddings
