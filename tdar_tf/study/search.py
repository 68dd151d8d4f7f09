"""Searches on keras-tuner, logged to TensorBoard's HParams.

keras-tuner's own files do not survive a kill, so its searches are seeded and start afresh each time. The bench
answers the trials that are already done at once.
"""

import json
import logging
import math
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras_tuner
import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams

from tdar_tf.errors import InputError
from tdar_tf.study.bench import DIVERGED, Bench, Trial
from tdar_tf.study.fitting import Choices
from tdar_tf.study.grids import Space, Step
from tdar_tf.study.models import MODELS, Model

logger = logging.getLogger(__name__)

OBJECTIVE = keras_tuner.Objective("score", "max")


def by_protocol(bench: Bench, model: Model, logs: Path, repeats: int = 1) -> Choices:
    """The paper's grids in turn, each from the best of those before."""
    best: Choices = {}
    for number, step in enumerate(model.protocol, 1):
        best |= _grid(bench, model, step, best, logs / model.name / f"{number:02} {step.title}", repeats)
        bench.forget_weights()
    return best


def _grid(bench: Bench, model: Model, step: Step, best: Choices, logs: Path, repeats: int) -> Choices:
    def run(choices: Choices) -> Trial:
        return bench.trial(MODELS[step.model or model.name], best | choices, repeats, step.measure)

    oracle = keras_tuner.oracles.GridSearchOracle(OBJECTIVE, hyperparameters=_declare(step.grid(best)))
    metric = step.measure.__name__ if step.measure else f"val_{bench.presets[model.preset].training.monitor}"
    return _Search(oracle, run, logs, metric).best()


def by_budget(
    bench: Bench, model: Model, logs: Path, trials: int | None = None, minutes: float | None = None, repeats: int = 1
) -> Choices:
    """The settings as they stand, then random points of the model's space, until a budget or the space runs out."""
    if not model.space or trials == 1:
        return {}
    settings = bench.presets[model.preset]
    oracle = keras_tuner.oracles.RandomSearchOracle(
        OBJECTIVE,
        max_trials=trials - 1 if trials else math.prod(map(len, model.space.values())),
        seed=settings.seed + 1,  # To keras-tuner, 0 means unseeded.
        hyperparameters=_declare(model.space),
    )
    name = f"val_{settings.training.monitor}"
    search = _Search(oracle, lambda choices: bench.trial(model, choices, repeats), logs / model.name, name, minutes)
    search.attempt({})
    return search.best()


def _declare(space: Space) -> keras_tuner.HyperParameters:
    """Values go as JSON, since a `Choice` takes one type only and turns booleans into numbers."""
    declared = keras_tuner.HyperParameters()
    for name, values in space.items():
        declared.Choice(name, [json.dumps(value) for value in values])
    return declared


class _Search(keras_tuner.Tuner):
    """The minutes count every finished trial, of earlier calls too. No trial starts once they are spent."""

    def __init__(
        self, oracle: Any, run: Callable[[Choices], Trial], logs: Path, metric: str, minutes: float | None = None
    ) -> None:
        self.run, self.logs, self.metric = run, logs, metric
        self.seconds_left = math.inf if minutes is None else 60 * minutes
        self.tried: list[tuple[Choices, float]] = []
        self.scratch = TemporaryDirectory()
        shutil.rmtree(logs, ignore_errors=True)
        super().__init__(oracle, directory=self.scratch.name)

    def best(self) -> Choices:
        """Of equal scores, the first wins."""
        with self.scratch:
            try:
                if self.seconds_left > 0:
                    self.search(verbose=0)
            except keras_tuner.errors.FatalError as error:
                raise error.args[0] from None
        choices, score = max(self.tried, key=lambda each: each[1])
        if score == DIVERGED:
            raise InputError(f"Training diverged in every trial of {self.logs.name}. Lower the rates that are fixed.")
        return choices

    def run_trial(self, trial: Any, **_: object) -> float:
        try:
            score = self.attempt({name: json.loads(value) for name, value in trial.hyperparameters.values.items()})
        except Exception as error:  # keras-tuner would print it and go on, and a full disk would choose the settings.
            raise keras_tuner.errors.FatalError(error) from error
        if self.seconds_left <= 0:
            self.oracle.max_trials = len(self.oracle.trials)
        return score

    def attempt(self, choices: Choices) -> float:
        score, seconds = self.run(choices)
        self.seconds_left -= seconds
        self.tried.append((choices, score))
        shown = ", ".join(f"{name}={value}" for name, value in choices.items()) or "the settings as given"
        logger.info("%s, trial %d: %s %.4f with %s", self.logs.name, len(self.tried), self.metric, score, shown)
        writer = tf.summary.create_file_writer(str(self.logs / f"{len(self.tried):03}"))
        with writer.as_default():
            hparams.hparams({"search": self.logs.name, **choices})
            tf.summary.scalar(self.metric, score, step=0)
        writer.close()
        return score
