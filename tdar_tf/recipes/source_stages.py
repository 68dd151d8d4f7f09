"""What the default recipe learns from the source. It depends on neither the target's rows nor the seed."""

import json
import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tdar_tf.cache import SOURCE_SEED, Stage
from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.data.filtering import sample_users
from tdar_tf.errors import InputError
from tdar_tf.recipes.evidence_stages import Prepared, attention_of, prepare, train_attention
from tdar_tf.recipes.folds import folds, sample_of
from tdar_tf.recipes.paper import vocabulary_of
from tdar_tf.recipes.trainer import Trainer
from tdar_tf.signals.evidence import Lexicon
from tdar_tf.signals.rows import Rows
from tdar_tf.signals.transfer import SourceWords
from tdar_tf.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

THINNED_DRAWS = 3


def density_level(rows: Rows) -> int:
    """The mean history length as the nearest power of 2, so that many targets share one thinned source."""
    return round(np.log2(len(rows) / len(np.unique(rows.users))))


@dataclass(frozen=True)
class Source:
    """Its stages go to the shared cache, and its rows are read only if one of them is missing."""

    trainer: Trainer
    settings: Settings

    @classmethod
    def of(cls, domain: Domain, settings: Settings, target: Trainer) -> "Source":
        if not domain.pairs["liked"].any():
            raise InputError("The source has no liked pair to learn from. Lower source.min_rating.")
        domain = sample_users(domain, settings.signals.source_pairs, SOURCE_SEED)
        trainer = replace(target, train=domain, validation=None, seed=SOURCE_SEED, epochs={}, shared=True)
        return cls(trainer, settings.model_copy(update={"repeats": False}))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return vocabulary_of([self.trainer.train], self.settings.text, self.trainer.workspace, shared=True)

    @cached_property
    def rows(self) -> Rows:
        return Rows.from_domain(self.trainer.train, self.vocabulary.words)

    @cached_property
    def words(self) -> Stage:
        """Its TMN, and the `SourceWords` that come of it."""

        def build(folder: Path) -> None:
            logger.info("Learning what words mean in the source")
            tmn = train_attention("source-tmn", self.rows, self.vocabulary, self.settings, self.trainer)
            words = SourceWords.learn(self.rows, attention_of(tmn), self.settings.text.max_words)
            words.save(folder, self.vocabulary.words)
            (folder / "attention.json").write_text(json.dumps(attention_of(tmn).tolist()))

        signals = self.settings.signals
        inputs = [
            self.trainer.train,
            self.vocabulary,
            self.settings.text,
            self.settings.training,
            self.trainer.extensions,
        ]
        inputs += [signals.learn_attention, signals.batch_size, signals.steps]
        return self.trainer.workspace.stage("source-words", inputs, build, shared=not self.trainer.extensions.given)

    def prepared(self, level: int) -> Prepared:
        """Examples from rows as sparse as the target's. All the rows that thinning hid can be predicted."""
        signals = self.settings.signals

        def build(folder: Path) -> None:
            rows, rng = self.rows, np.random.default_rng(SOURCE_SEED)
            attention = np.array(json.loads((self.words.folder / "attention.json").read_bytes()), np.float32)
            words = SourceWords.load(self.words.folder, self.vocabulary.words)
            lexicon = Lexicon(self.vocabulary.vectors, attention, words, self.settings.text.max_words)
            share = 2.0**level * len(np.unique(rows.users)) / len(rows)
            examples = folds(rows, self.settings, rng)
            if signals.thin_source and share < 1 - 1 / signals.folds:
                draws = rng.random((THINNED_DRAWS, len(rows))) < share
                most = signals.examples // THINNED_DRAWS + 1
                examples = (sample_of(rows, rows.keep(kept), ~kept, most, rng) for kept in draws)
            prepare(folder, rows, examples, None, lexicon, self.settings, rng)

        read = signals.model_dump(include={"folds", "examples", "leave_out_review", "thin_source"})
        shared = not self.trainer.extensions.given
        return Prepared.load(self.trainer.workspace.stage("source-lists", [self.words, level, read], build, shared))
