"""Which devices train."""

from functools import cache

import keras
import tensorflow as tf

from tdar_tf.training.cluster import worker_count


@cache
def choose_strategy() -> tf.distribute.Strategy:
    """All workers of TF_CONFIG, else all GPUs, else the one device. Call it before any other use of TensorFlow.

    GPU memory is then taken as it is needed.
    """
    for gpu in tf.config.get_visible_devices("GPU"):
        try:
            tf.config.experimental.set_memory_growth(gpu, True)
        except RuntimeError, ValueError:
            break  # The program has already started or partitioned its GPUs, and its choice stands.
    if worker_count() > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def use_mixed_precision(enabled: bool = True) -> None:
    """Models built from now on compute in bfloat16, which needs no loss scaling. Weights and losses stay float32."""
    keras.mixed_precision.set_global_policy("mixed_bfloat16" if enabled else "float32")


def agree(strategy: tf.distribute.Strategy, values: list[float]) -> list[float]:
    """The mean of the workers' values. Each waits for the others, and all get the same figures."""
    if worker_count() == 1:
        return values
    local = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(values, tf.float64))
    return strategy.reduce("MEAN", local, axis=None).numpy().tolist()


def barrier() -> None:
    """Returns once every worker has called it."""
    agree(choose_strategy(), [0.0])
