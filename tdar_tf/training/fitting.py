"""One model's fit, as the recipes and the baselines run it."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tdar_tf.disk import rename_whole
from tdar_tf.layers.table import FIXED
from tdar_tf.training.batches import BatchSource
from tdar_tf.training.cluster import is_chief

logger = logging.getLogger(__name__)

BACKUP_SECONDS = 20
PROGRESS_SECONDS = 5


@dataclass(frozen=True)
class Outcome:
    """Each log's value by epoch, and how many epochs made the weights that the model now has."""

    curves: dict[str, list[float]]
    best_epoch: int


def fit_stage(
    model: keras.Model,
    batches: BatchSource,
    *,
    name: str,
    epochs: int,
    steps_per_epoch: int | None = None,
    validation: Callable[[Any], dict[str, float]] | None = None,
    patience: int = 5,
    monitor: str | None = "ndcg@10",
    max_steps: int | None = None,
    logs: Path | None = None,
    backup: Path | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Outcome:
    """Fits a compiled model until `monitor` has not risen for `patience` epochs, and restores its best weights.

    With no `monitor` the last epoch is kept.
    `logs` is a folder for TensorBoard. `backup` is a folder from which an interrupted call resumes, on a CPU to
    the same result.
    """
    selection = Selection(f"val_{monitor}", patience)
    hooks = [*callbacks, selection, Progress(name)]
    if logs is not None:
        hooks.append(keras.callbacks.TensorBoard(str(logs), write_graph=False))
    if backup is not None:
        hooks.append(Backup(backup / "backup.npz", selection))
    model.fit(
        batches,
        epochs=epochs,
        steps_per_epoch=steps_per_epoch,
        validation_data=validation,
        max_steps=max_steps,
        callbacks=hooks,
        verbose=0,
    )
    return Outcome(selection.curves, selection.best_epoch)


def changing_variables(model: keras.Model) -> list[keras.Variable]:
    """Fixed tables are most of a model's bytes, and need no copy."""
    return [variable for variable in model.variables if variable.name != FIXED]


def _assign(variables: Sequence[keras.Variable], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


class Selection(keras.callbacks.Callback):
    """Early stopping whose state can be backed up, unlike Keras's. Without validation the last epoch is the best."""

    def __init__(self, monitor: str, patience: int) -> None:
        super().__init__()
        self.monitor, self.patience = monitor, patience
        self.curves: dict[str, list[float]] = {}
        self.best_weights: list[Any] = []

    @property
    def epochs(self) -> int:
        return len(self.curves.get("loss", []))

    @property
    def best_epoch(self) -> int:
        return int(np.argmax(self.curves[self.monitor])) + 1 if self.monitor in self.curves else self.epochs

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        for name, value in logs.items():
            self.curves.setdefault(name, []).append(float(value))
        if self.monitor in logs and self.best_epoch == self.epochs:
            self.best_weights = [variable.numpy() for variable in changing_variables(self.model)]
        elif self.epochs - self.best_epoch >= max(self.patience, 1):
            self.model.stop_training = True

    def on_train_end(self, logs: dict[str, float] | None = None) -> None:
        if self.best_weights:
            _assign(changing_variables(self.model), self.best_weights)


class Backup(keras.callbacks.Callback):
    """Keeps the weights, the optimizers and the selection in one file, which the chief replaces whole."""

    def __init__(self, file: Path, selection: Selection) -> None:
        super().__init__()
        self.file, self.selection = file, selection
        self._saved_at = time.monotonic()

    def _state(self) -> list[keras.Variable]:
        return changing_variables(self.model) + [each for adam in self.model.optimizers for each in adam.variables]

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        if not self.file.exists():
            return
        with np.load(self.file) as stored:
            curves, *arrays = stored.values()
        state = self._state()
        _assign(state, arrays[: len(state)])
        self.selection.curves, self.selection.best_weights = json.loads(curves.item()), arrays[len(state) :]
        self.model._initial_epoch = self.selection.epochs

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        if self.model.stop_training or not is_chief() or time.monotonic() - self._saved_at < BACKUP_SECONDS:
            return
        self.file.parent.mkdir(parents=True, exist_ok=True)
        partial = self.file.with_name("partial.npz")
        state = [variable.numpy() for variable in self._state()]
        np.savez(partial, json.dumps(self.selection.curves), *state, *self.selection.best_weights)
        rename_whole(partial, self.file)
        self._saved_at = time.monotonic()


class Progress(keras.callbacks.Callback):
    """Logs a line every few seconds."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self._shown_at, self._epoch, self._validation = time.monotonic(), 0, dict[str, float]()

    def on_epoch_begin(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        self._epoch = epoch + 1

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        if time.monotonic() - self._shown_at >= PROGRESS_SECONDS:
            self._shown_at = time.monotonic()
            figures = ", ".join(
                f"{name} {value:.4f}" for name, value in {"loss": logs["loss"], **self._validation}.items()
            )
            logger.info(
                "%s: epoch %d, step %d of %d, %s", self.name, self._epoch, batch + 1, self.params["steps"], figures
            )

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        self._validation = {name: value for name, value in logs.items() if name.startswith("val_")}
