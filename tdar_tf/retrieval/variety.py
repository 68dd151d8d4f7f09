"""From a long ranked list to a short one that is not ten of the same thing."""

import math

import tensorflow as tf

from tdar_tf.retrieval.query import NO_ITEM

# At a variety of one half, being a copy of a picked item costs as much as falling from the top to this rank.
RANK_OF_A_COPY = 64


def pick_varied(
    items: tf.Tensor, values: tf.Tensor, likeness: tf.Tensor, k: tf.Tensor, cap: tf.Tensor, variety: tf.Tensor
) -> tf.Tensor:
    """Places `[B, largest k]` in each row's list, by maximal marginal relevance, and -1 once none is left.

    Relevance follows the rank, since scores have no scale that all models share.

    Args:
        items: `[B, C]`, best first, padded with `NO_ITEM`.
        values: `[B, C, None]`, padded with -1. At most `cap` picked items may share one.
        likeness: `[B, C, D]`.
        k, cap, variety: `[B]`.
    """
    places = tf.range(tf.shape(items)[1])
    relevance = (variety[:, None] - 1) * tf.math.log1p(tf.cast(places, tf.float32)) / math.log(RANK_OF_A_COPY)
    likeness = tf.math.l2_normalize(likeness, axis=-1)
    width = tf.reduce_max(k)

    def pick(
        step: tf.Tensor, picks: tf.Tensor, free: tf.Tensor, uses: tf.Tensor, nearest: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        gains = tf.where(free, relevance - variety[:, None] * tf.square(nearest), tf.float32.min)
        best = tf.argmax(gains, axis=1, output_type=tf.int32)
        picked = tf.where(tf.reduce_any(free, axis=1) & (step < k), best, -1)
        picks = tf.where(tf.range(width) == step, picked[:, None], picks)
        shared = values[..., None] == tf.gather(values, best, batch_dims=1)[:, None, None]
        uses += tf.cast(tf.reduce_any(shared, axis=3) & (values >= 0), tf.int32)
        free &= (places != best[:, None]) & ~tf.reduce_any((uses > 0) & (uses >= cap[:, None, None]), axis=2)
        nearest = tf.maximum(nearest, tf.linalg.matvec(likeness, tf.gather(likeness, best, batch_dims=1)))
        return step + 1, picks, free, uses, nearest

    start = (
        0,
        tf.fill([tf.size(k), width], -1),
        items != NO_ITEM,
        tf.zeros_like(values),
        tf.zeros_like(items, tf.float32),
    )
    return tf.while_loop(lambda step, _, free, *__: (step < width) & tf.reduce_any(free), pick, start)[1]
