"""Losses: each maps a scored batch to one value an example. The first candidate is the positive one."""

from typing import NamedTuple

import tensorflow as tf

from tdar_tf.layers.encoders import Batch, Encoded
from tdar_tf.layers.part import Configured, serializable
from tdar_tf.layers.tfrs import load_tfrs


class Scored(NamedTuple):
    """Float32 `logits` `[B, C]`, and what they came from."""

    logits: tf.Tensor
    user: Encoded
    items: Encoded
    batch: Batch


class Loss(Configured):
    def __call__(self, scored: Scored) -> tf.Tensor:
        """The loss of each example, `[B]`."""
        raise NotImplementedError


@serializable
class CrossEntropy(Loss):
    """Equation 1, over the positive and its sampled negatives, each times `batch["weights"]` if that is there."""

    def __call__(self, scored: Scored) -> tf.Tensor:
        labels = tf.one_hot(0, tf.shape(scored.logits)[1])
        losses = tf.nn.softplus((1 - 2 * labels) * scored.logits)
        return tf.reduce_sum(losses * scored.batch.get("weights", 1.0), axis=1)


@serializable
class PositivesOnly(Loss):
    """The paper's loss on the target domain."""

    def __call__(self, scored: Scored) -> tf.Tensor:
        return tf.nn.softplus(-scored.logits[:, 0])


@serializable
class Softmax(Loss):
    """The cross entropy of picking the positive among the example's candidates. Items below 0 are padding.

    `batch["offsets"]`, if there, is the log of how many items of the catalogue each candidate stands for.
    With a `focus` above 0, an example is weighted by its positive's probability to that power.
    """

    def __init__(self, temperature: float = 1.0, focus: float = 0.0) -> None:
        self.temperature, self.focus = temperature, focus

    def __call__(self, scored: Scored) -> tf.Tensor:
        logits = tf.where(scored.batch["items"] >= 0, scored.logits / self.temperature, -1e30)
        offsets = scored.batch.get("offsets", tf.zeros_like(logits))
        losses = -tf.nn.log_softmax(logits + offsets)[:, 0]
        # The positive's chance in the whole catalogue, where it stands for itself alone.
        log_chance = tf.nn.log_softmax(logits + tf.pad(offsets[:, 1:], [[0, 0], [1, 0]]))[:, 0]
        return losses * tf.stop_gradient(tf.exp(self.focus * log_chance))


@serializable
class InBatchSoftmax(Loss):
    """TFRS's retrieval task: picking the positive among all the items of the global batch, by inner product."""

    def __init__(self, temperature: float = 1.0) -> None:
        import tf_keras  # Slow to import, and only TFRS needs it.

        self.temperature = temperature
        loss = tf_keras.losses.CategoricalCrossentropy(from_logits=True, reduction="none")
        task = load_tfrs().tasks.Retrieval(loss, temperature=temperature, remove_accidental_hits=True)
        # The task's code needs AutoGraph, which a train step does not use.
        self._task = tf.function(lambda users, items, ids: task(users, items, candidate_ids=ids))

    def __call__(self, scored: Scored) -> tf.Tensor:
        users, items = tf.cast(scored.user.joined(), tf.float32), tf.cast(scored.items.joined(), tf.float32)
        ids = scored.batch["items"]
        # The task expects the positives first, in the users' order.
        others, other_ids = _of_other_replicas(items), _of_other_replicas(tf.cast(ids, tf.float64))
        items = tf.reshape(tf.transpose(tf.concat([items, others], 0), [1, 0, 2]), [-1, items.shape[-1]])
        ids = tf.reshape(tf.transpose(tf.concat([ids, tf.cast(other_ids, ids.dtype)], 0)), [-1])
        return self._task(users, items, ids)


def _of_other_replicas(rows: tf.Tensor) -> tf.Tensor:
    """The rest of the global batch, whose rows were dealt out in turn. `all_gather`'s gradient needs even shares."""
    context = tf.distribute.get_replica_context()
    count, own = context.num_replicas_in_sync, context.replica_id_in_sync_group
    if count == 1:
        return tf.stop_gradient(rows[:0])
    total = tf.cast(context.all_reduce("SUM", tf.cast(tf.shape(rows)[0], tf.float32)), tf.int32)
    everyone = context.all_reduce("SUM", tf.math.unsorted_segment_sum(rows, tf.range(own, total, count), total))
    others = tf.gather(everyone, tf.where(tf.not_equal(tf.range(total) % count, own))[:, 0])
    return tf.ensure_shape(others, [None, *rows.shape[1:]])
