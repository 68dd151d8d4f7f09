"""Training one Keras model as a stage."""

import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from tdar_tf.cache import Stage, Workspace
from tdar_tf.config import TrainingSettings
from tdar_tf.data.domain import Domain
from tdar_tf.layers.table import FIXED
from tdar_tf.models.base import Validator
from tdar_tf.recipes.extensions import Extensions
from tdar_tf.training.batches import BatchSource
from tdar_tf.training.cluster import is_chief
from tdar_tf.training.fitting import fit_stage
from tdar_tf.training.strategy import choose_strategy
from tdar_tf.training.validation import Validation

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """A model with the weights of its best epoch, and how it got there."""

    name: str
    model: Any
    stage: Stage
    curves: dict[str, list[float]]
    epochs: int

    def fingerprint(self) -> str:
        return self.stage.key


class Plan(NamedTuple):
    """A short fit of epochs of `steps` each, whose rate is multiplied by `decay` between them.

    The last epoch is kept: among a few, a small validation set would pick by noise.
    """

    steps: int
    decay: float = 1.0
    validator: Validator | None = None


@dataclass(frozen=True)
class Trainer:
    """Trains models on one domain's rows.

    Attributes:
        validation: the rows that select each stage's epoch. Without them, `epochs` gives each stage's count.
        max_steps: the step budget of each stage.
        shared: the rows and the seed are the same for every target, so the stages go to the shared cache.
        plan: if given, it replaces passes over the pairs and the ranking of the validation rows.
    """

    workspace: Workspace
    settings: TrainingSettings
    train: Domain
    validation: Domain | None
    seed: int
    extensions: Extensions = field(default_factory=Extensions)
    epochs: Mapping[str, int] = field(default_factory=dict)
    max_steps: int | None = None
    shared: bool = False
    plan: Plan | None = None

    def fit(self, name: str, model: Any, batches: BatchSource, inputs: Sequence[object], **compiled: Any) -> Trained:
        """Gives `model` its trained weights. `inputs` is what made it, beyond the rows, and `compiled` its rates."""
        plan = self.plan
        epochs = self.epochs.get(name, self.settings.epochs)
        weights = [weight for weight in model.weights if weight.name != FIXED]

        def build(folder: Path) -> None:
            progress = self.workspace.progress(folder)
            with choose_strategy().scope():
                model.compile(**compiled)
            validation = plan.validator if plan else self._validation()
            callbacks = self.extensions.fresh_callbacks(name, validated=validation is not None)
            if plan:
                decay = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * plan.decay if epoch else rate)
                callbacks.insert(0, decay)
            outcome = fit_stage(
                model,
                batches,
                name=name,
                epochs=epochs,
                steps_per_epoch=plan and plan.steps,
                validation=validation,
                patience=self.settings.patience,
                monitor=None if plan else self.settings.monitor,
                max_steps=self.max_steps,
                logs=progress / "logs",
                backup=progress / "backup",
                callbacks=callbacks,
            )
            logger.info("%s: kept epoch %d of %d", name, outcome.best_epoch, len(outcome.curves["loss"]))
            np.savez(folder / "weights.npz", *(weight.numpy() for weight in weights))
            (folder / "outcome.json").write_text(json.dumps({"curves": outcome.curves, "epochs": outcome.best_epoch}))
            if is_chief():
                shutil.copytree(progress / "logs", folder / "logs")

        rows = [self.train, self.validation, self.seed, self.settings, epochs, self.max_steps, plan and plan[:2]]
        shared = self.shared and not self.extensions.given
        stage = self.workspace.stage(name, [rows, self.extensions, inputs, compiled], build, shared)
        with np.load(stage.folder / "weights.npz") as stored:
            for weight, value in zip(weights, stored.values(), strict=True):
                weight.assign(value)
        return Trained(name, model, stage, **json.loads((stage.folder / "outcome.json").read_bytes()))

    def _validation(self) -> Validation | None:
        if self.validation is None:
            return None
        return Validation(self.train, self.validation, max_users=self.settings.validation_users, seed=self.seed)
