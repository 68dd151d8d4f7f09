"""Where a study's fits run. Each result is a stage, so an interrupted study goes on where it stopped."""

import logging
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tdar_tf.cache import Workspace
from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.digests import digest
from tdar_tf.evaluation.evaluate import evaluate
from tdar_tf.presets import changed
from tdar_tf.study.fitting import Choices, Job, Measure, text_distance
from tdar_tf.study.models import MODELS, Model
from tdar_tf.text.pretrained import vectors_digest

logger = logging.getLogger(__name__)

# The score of a trial whose loss stopped being a number. Every measure is at least 0.
DIVERGED = -1.0


class Trial(NamedTuple):
    score: float
    seconds: float


@dataclass(frozen=True)
class Bench:
    """One target and one source. It holds no test rows, so nothing that takes only a bench can read them.

    Attributes:
        presets: the settings of the paper's models and of the default recipe, by `Model.preset`.
    """

    folder: Path
    presets: Mapping[str, Settings]
    train: Domain
    validation: Domain
    source: Domain | None

    def job(self, model: Model, choices: Choices, repeat: int = 0) -> Job:
        """Repeats share the split and differ in the seed of training."""
        preset = self.presets[model.preset]
        dotted = {name: value for name, value in choices.items() if "." in name}
        own = {name: value for name, value in choices.items() if name not in dotted}
        settings = changed(preset, {**dotted, "seed": (preset.seed + repeat) % 2**31})
        source = None if model.source == "no" else self.source
        return Job(model.name, settings, own, self.train, self.validation, source, Workspace(self.folder / "weights"))

    def trial(self, model: Model, choices: Choices, repeats: int = 1, measure: Measure | None = None) -> Trial:
        """The mean quality on the validation rows, or the mean of `measure`."""
        trials = [self._trial(model, self.job(model, choices, repeat), measure) for repeat in range(repeats)]
        scores, seconds = zip(*trials, strict=True)
        return Trial(DIVERGED if DIVERGED in scores else sum(scores) / repeats, sum(seconds))

    def distance(self) -> float:
        """The MMD to the source, with TMN as the settings give it, so that it depends on the data and on no search."""
        return self.trial(MODELS["tdar"], {}, measure=text_distance).score

    def keep(self, name: str, job: Job, inputs: list[object], build: Callable[[Path], None]) -> Path:
        """The folder of a result that depends on the job and on `inputs`."""
        return self._results.stage(f"{job.model}-{name}", [self._key(job), inputs], build).folder

    def forget_weights(self) -> None:
        """Weights are only shared between nearby fits, and a whole grid's would fill a disk."""
        shutil.rmtree(self.folder / "weights", ignore_errors=True)

    def _trial(self, model: Model, job: Job, measure: Measure | None) -> Trial:
        def quality() -> float:
            training, seed = job.settings.training, self.presets[model.preset].seed
            recommender = model.fit(job).recommender(job.train, job.settings)
            users = training.validation_users
            found = evaluate(recommender, job.validation, cutoffs=(2, 10), max_users=users, seed=seed)
            return found.metrics[training.monitor]

        def compute() -> Trial:
            from tdar_tf.training.loop import DivergedError

            start = time.monotonic()
            try:
                score = measure(job) if measure else quality()
            except DivergedError as error:
                logger.info("%s", error)
                score = DIVERGED
            return Trial(score, time.monotonic() - start)

        return Trial(*self._results.json(f"{job.model}-trial", [self._key(job), measure and measure.__name__], compute))

    def _key(self, job: Job) -> list[Any]:
        source = self._source_digest if job.source else None
        return [job.settings, job.own, self._target_digest, source, self._vectors_digest]

    @property
    def _results(self) -> Workspace:
        return Workspace(self.folder / "results")

    @cached_property
    def _target_digest(self) -> str:
        return digest([self.train, self.validation])

    @cached_property
    def _source_digest(self) -> str:
        return digest(self.source)

    @cached_property
    def _vectors_digest(self) -> list[str]:
        return [vectors_digest(settings.text.vectors) for settings in self.presets.values()]
