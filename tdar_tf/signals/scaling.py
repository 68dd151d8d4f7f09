"""Puts each domain's signals on one scale, so that one interaction function can read them all."""

from collections.abc import Collection

import numpy as np
import tensorflow as tf

from tdar_tf.signals.matrices import Dense
from tdar_tf.signals.names import SIGNALS

_LIMIT = 8.0


def measure_scaling(signals: Dense) -> Dense:
    """Rows of gain, centre and weight, from signals `[n, S]`. The gain is 0 where no logarithm is taken."""
    if not len(signals):
        return np.repeat(np.array([[0], [0], [1]], np.float32), len(SIGNALS), axis=1)
    skewed = np.array([signal.skewed for signal in SIGNALS.values()])
    gain = np.where(skewed, 1 / np.maximum(signals.mean(axis=0, dtype=np.float64), 1e-9), 0).astype(np.float32)
    values = _compressed(signals, gain).numpy().astype(np.float64)
    spread = values.std(axis=0)
    return np.stack([gain, values.mean(axis=0), (spread > 1e-6) / np.maximum(spread, 1e-6)]).astype(np.float32)


def scaled(signals: tf.Tensor, scaling: tf.Tensor) -> tf.Tensor:
    gain, centre, weight = tf.unstack(scaling, 3)
    return tf.clip_by_value((_compressed(signals, gain) - centre) * weight, -_LIMIT, _LIMIT)


def signal_mask(without: Collection[str]) -> Dense:
    """1 for each signal outside the groups named in `without`."""
    return np.array([signal.group not in without for signal in SIGNALS.values()], np.float32)


def _compressed(signals: tf.Tensor, gain: tf.Tensor) -> tf.Tensor:
    return tf.math.log(1 + signals * gain) + signals * tf.cast(tf.equal(gain, 0), tf.float32)
