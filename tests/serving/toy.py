"""SavedModels small enough to write many times, for the tests of the server and of exporting."""

from unittest.mock import patch

import tensorflow as tf

from tdar_tf.retrieval.contract import SIGNATURES


class Toy(tf.Module):
    def __init__(self, factor, ballast=0):
        self.factor = tf.Variable(float(factor))
        self.ballast = tf.Variable(tf.ones([ballast // 4]))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32)], autograph=False)
    def scale(self, x):
        return {"y": x * self.factor}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)], autograph=False)
    def echo(self, text, number=tf.constant([7])):  # noqa: B008 (this is how a SavedModel gets its defaults)
        return {"text": text, "text_bytes": text, "number": number}


def save_toy(base, number, factor=None, ballast=0):
    """Publishes a version that multiplies by its own number."""
    toy = Toy(number if factor is None else factor, ballast)
    tf.saved_model.save(toy, str(base / "new"), signatures={"serving_default": toy.scale, "echo": toy.echo})
    return (base / "new").rename(base / str(number))


def only_signatures(*names):
    """Within it, an export has just these. Tracing and checking the others would take most of a test's time."""
    return patch.dict(SIGNATURES, {name: each for name, each in SIGNATURES.items() if name in names}, clear=True)
