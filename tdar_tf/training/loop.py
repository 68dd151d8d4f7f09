"""The epochs of `fit`."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import keras
import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.layers.encoders import Batch
from tdar_tf.training.batches import BatchSource
from tdar_tf.training.cluster import is_chief
from tdar_tf.training.steps import ahead, stacked

WRITERS = (keras.callbacks.ModelCheckpoint, keras.callbacks.TensorBoard, keras.callbacks.CSVLogger)


class DivergedError(InputError):
    """A loss or a weight stopped being a number."""


def epoch_reader(
    data: BatchSource | tf.data.Dataset, steps: int | None
) -> tuple[int, Callable[[int], Iterator[Batch]]]:
    """The steps in an epoch, and a function from an epoch's number to its batches."""
    if isinstance(data, tf.data.Dataset):
        length = steps or int(data.cardinality())
        if length < 1:
            raise InputError("This dataset is empty or does not know its length: pass steps_per_epoch to fit.")
        stream = data.repeat().as_numpy_iterator()
        return length, lambda _: islice(stream, length)
    if not hasattr(data, "batch"):
        raise InputError(f"fit takes PairBatches, DomainBatches or a tf.data.Dataset, not {type(data).__name__}.")
    length = steps or len(data)
    return length, lambda epoch: map(data.batch, range(epoch * length, (epoch + 1) * length))


def train_epoch(
    model: keras.Model, batches: Iterable[Batch], callbacks: keras.callbacks.CallbackList
) -> dict[str, float]:
    """Trains on the batches, and returns the mean of each log."""
    sums: Counter[str] = Counter()
    done, logs = 0, {}
    for steps, stack in ahead(stacked(batches, model.steps_per_execution)):
        callbacks.on_train_batch_begin(done)
        sums.update(model.train_function(stack))
        done += steps
        logs = {name: total / done for name, total in sums.items()}
        if broken := [name for name, value in logs.items() if not math.isfinite(value)]:
            raise diverged(model, " and ".join(broken))
        callbacks.on_train_batch_end(done - 1, logs)
        if model.stop_training:
            break
    return logs


def check_weights(model: keras.Model) -> None:
    """The last update comes after the last loss, so a finite loss does not show that the weights are finite."""
    if not all(math.isfinite(tf.reduce_sum(weight.value)) for weight in model.trainable_weights):
        raise diverged(model, "weights")


def diverged(model: keras.Model, what: str) -> DivergedError:
    rate = float(keras.ops.convert_to_numpy(model.optimizer.learning_rate))
    return DivergedError(
        f"Training stopped: {type(model).__name__}'s {what} became NaN or infinite by step "
        f"{int(model.optimizer.iterations.numpy())}, at a learning rate of {rate:.3g}. "
        "Lower the rates, and check that the word vectors and any layer of your own give finite values."
    )


def for_this_worker(callbacks: Sequence[Any]) -> list[Any]:
    """Keras's callbacks do not know about the chief. Other workers write nothing, but still restore a backup."""
    if is_chief():
        return list(callbacks)
    return [
        _RestoreOnly(each) if isinstance(each, keras.callbacks.BackupAndRestore) else each
        for each in callbacks
        if not isinstance(each, WRITERS)
    ]


class _RestoreOnly(keras.callbacks.Callback):
    def __init__(self, backup: keras.callbacks.BackupAndRestore) -> None:
        super().__init__()
        self._backup = backup

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        self._backup.set_model(self.model)
        self._backup.on_train_begin(logs)
