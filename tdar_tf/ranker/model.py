"""The ranker as a Keras model: a linear term and one hidden layer on each candidate's signals."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.layers.encoders import Batch
from tdar_tf.layers.part import serializable
from tdar_tf.models.base import Model, descend
from tdar_tf.ranker.matrices import unit_rows
from tdar_tf.ranker.scorer import RankerScorer, Weights, logits
from tdar_tf.ranker.signal import Signal
from tdar_tf.ranker.storage import load_signals, save_signals
from tdar_tf.ranker.tables import in_bank
from tdar_tf.training.steps import global_mean

EMPTY = -1e4
"""The offset of an empty place."""

_SCALING_LISTS = 1000


@dataclass
class _Served:
    """Keeps the signals from Keras, which would search a list for weights."""

    signals: list[Signal]


@serializable
class Ranker(Model):
    """Orders each list of candidates so that its hidden likes come first.

    A batch holds `signals` `[B, C, S]`; `labels` `[B, C]`, the weight of each hidden like and 0 elsewhere; and
    `offsets` `[B, C]`, the log of how many items of the catalogue each candidate stands for.

    >>> Ranker(["popularity", "ease"])({"signals": tf.ones((1, 5, 2))}).shape
    TensorShape([1, 5])

    Args:
        names: the signals, in the order of a batch's last axis.
        penalty: the L2 coefficient that draws the linear term to the signals' priors.
        hidden_penalty: the one that draws the hidden layer to 0.
        focus: how much less the loss heeds likes that are far from the top.
    """

    def __init__(
        self,
        names: Sequence[str],
        units: int = 32,
        penalty: float = 0.0,
        hidden_penalty: float = 0.0,
        focus: float = 0.3,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.names, self.units, self.focus, self.seed = tuple(names), units, focus, seed
        self.penalty, self.hidden_penalty = penalty, hidden_penalty
        count = len(names)
        self.centre = self.add_weight((1, count), "zeros", trainable=False, autocast=False)
        self.scale = self.add_weight((1, count), "ones", trainable=False, autocast=False)
        self.prior = self.add_weight((count, 1), "zeros", trainable=False, autocast=False)
        self.free = self.add_weight((2, count), "zeros", trainable=False, autocast=False)
        self.linear = self.add_weight((count, 1), "zeros")
        self.hidden = self.add_weight((count, units), keras.initializers.RandomNormal(stddev=0.1, seed=seed))
        self.bias = self.add_weight((1, units), "zeros")
        self.out = self.add_weight((units, 1), "zeros")
        self._served = _Served([])

    def adapt(self, signals: Sequence[Signal], lists: Batch) -> None:
        """Takes the signals that it will serve, standardises them as `lists` has them, and starts at their priors."""
        self._served = _Served(list(signals))
        sample = slice(None, None, 1 + len(lists["offsets"]) // _SCALING_LISTS)
        values = lists["signals"][sample][lists["offsets"][sample] > EMPTY].astype(np.float32)
        spread = np.ones(len(self.names), np.float32)
        if len(values):
            self.centre.assign(values.mean(axis=0, keepdims=True))
            # A signal that is rarely on would be scaled without bound, and one that is never on keeps its prior.
            spread = np.maximum(values.std(axis=0), np.abs(values - values.mean(axis=0)).max(axis=0) / 8)
            spread = np.where(spread > 1e-4, spread, 1)
        self.scale.assign(1 / spread[None])
        prior, is_fact = np.array([signal.prior for signal in signals], np.float32) * spread, in_bank(signals, "fact")
        self.prior.assign(prior[:, None])
        self.linear.assign(self.prior)
        self.free.assign(unit_rows(np.stack([prior * is_fact, prior * ~is_fact])))

    def call(self, batch: Batch) -> tf.Tensor:
        signals = tf.cast(batch["signals"], self.compute_dtype)
        weights = Weights(*(tf.cast(getattr(self, name), self.compute_dtype) for name in Weights._fields))
        flat = logits(tf.reshape(signals, [-1, len(self.names)]), weights)
        return tf.cast(tf.reshape(flat, tf.shape(signals)[:2]), tf.float32)

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        """A sampled softmax of each hidden like against its list's other candidates."""
        labels, offsets = batch["labels"], batch["offsets"]
        with tf.GradientTape() as tape:
            scores = self({"signals": batch["signals"]})
            others = tf.reduce_logsumexp(tf.where(labels > 0, EMPTY, scores + offsets), axis=1, keepdims=True)
            heed = tf.stop_gradient(tf.sigmoid(scores - others) ** self.focus)
            losses = tf.reduce_sum(labels * heed * tf.nn.softplus(others - scores - offsets), axis=1)
            loss = global_mean(losses + self._penalties())
        descend(self.optimizer, tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return {"loss": loss}

    def _penalties(self) -> tf.Tensor:
        """Scaling all facts together, or all personal signals, is nearly free: a few examples can tell that much."""
        away = self.linear - self.prior
        moved, scaled, hidden, out = (
            tf.reduce_sum(tf.square(each)) for each in (away, tf.matmul(self.free, away), self.hidden, self.out)
        )
        return self.penalty * (moved - 0.98 * scaled) + self.hidden_penalty * (hidden + out)

    def snapshot(self) -> Weights:
        return Weights(*(getattr(self, name).numpy() for name in Weights._fields))

    def scorer(self, words: bool = True) -> RankerScorer:
        if not self._served.signals:
            raise InputError("This Ranker has no signals to serve. Call adapt(signals, lists) first.")
        return RankerScorer.of(self._served.signals, self.snapshot())

    def save_assets(self, folder: str) -> None:
        """Keras calls this, so a `.keras` file holds all that `scorer` needs."""
        save_signals(Path(folder), self._served.signals)

    def load_assets(self, folder: str | None) -> None:
        if folder and any(Path(folder).iterdir()):
            self._served = _Served(load_signals(Path(folder)))
