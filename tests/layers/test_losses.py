import numpy as np
import tensorflow as tf
from scipy.special import expit, log_softmax

from tdar_tf.layers.encoders import Encoded
from tdar_tf.layers.losses import CrossEntropy, InBatchSoftmax, PositivesOnly, Scored, Softmax

RNG = np.random.default_rng(0)
USERS, VECTORS = RNG.normal(size=(2, 4)).astype("f"), RNG.normal(size=(5, 4)).astype("f")
ITEMS = np.array([[0, 1, 2], [3, 4, 0]])
LOGITS = np.einsum("bd,bcd->bc", USERS, VECTORS[ITEMS])


def scored(**extra):
    user, items = (
        Encoded(tf.constant(rows[..., :1]), tf.constant(rows[..., 1:]), 0) for rows in (USERS, VECTORS[ITEMS])
    )
    return Scored(tf.constant(LOGITS), user, items, {"items": tf.constant(ITEMS)} | extra)


def test_cross_entropy_is_equation_1_with_optional_weights():
    terms = -np.log(np.hstack([expit(LOGITS[:, :1]), 1 - expit(LOGITS[:, 1:])]))
    weights = np.float32([[1, 2, 0], [1, 0.5, 3]])
    np.testing.assert_allclose(CrossEntropy()(scored()), terms.sum(axis=1), rtol=1e-5)
    np.testing.assert_allclose(CrossEntropy()(scored(weights=weights)), (terms * weights).sum(axis=1), rtol=1e-5)


def test_positives_only_ignores_negatives():
    np.testing.assert_allclose(PositivesOnly()(scored()), -np.log(expit(LOGITS[:, 0])), rtol=1e-5)


def test_softmax_leaves_out_padding():
    losses = Softmax(0.5)(scored(items=tf.constant([[0, 1, -1], [3, 4, -1]])))
    np.testing.assert_allclose(losses, -log_softmax(2 * LOGITS[:, :2], axis=1)[:, 0], atol=1e-5)


def test_the_tfrs_task_ranks_among_the_whole_batch_but_not_against_the_positive_itself():
    logits = 2 * USERS @ VECTORS.T
    expected = [-log_softmax(logits[0])[0], -log_softmax(logits[1, [3, 0, 0, 1, 2, 4]])[0]]
    np.testing.assert_allclose(InBatchSoftmax(0.5)(scored()), expected, atol=1e-5)
    assert tf.keras.version().startswith("3.")
