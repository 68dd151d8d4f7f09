"""tensorflow-recommenders under Keras 3."""

from functools import cache
from typing import Any

import tensorflow as tf

from tdar_tf.errors import InputError


@cache
def load_tfrs() -> Any:
    """The `tensorflow_recommenders` module, imported on first use because that takes over a second.

    It refuses Keras 3, so `tf.keras` points at Keras 2 during the import. TF_USE_LEGACY_KERAS would do the same
    for the whole process, the user's own code included.
    """
    import tf_keras

    _ = tf.keras.layers  # Resolves the lazy module, which would otherwise overwrite the swap.
    keras_3, tf.keras = tf.keras, tf_keras
    try:
        import tensorflow_recommenders
    except ModuleNotFoundError as error:
        advice = "On macOS it is installed apart: pip install --no-deps tensorflow-recommenders"
        raise InputError(f"This needs tensorflow-recommenders ({error}). {advice}") from error
    finally:
        tf.keras = keras_3
    return tensorflow_recommenders
