"""Latent factors, from a decomposition of the likes."""

from tdar_tf.data.counts import column_factors
from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Dense, damping, unit_rows
from tdar_tf.ranker.signal import Signal, Vectors

FACTORS = 32
# The leading ones are the surest, so they make a signal of their own.
BROAD = 8


def applies(context: Context) -> bool:
    return True


def build(likes: Likes, context: Context) -> list[Signal]:
    found = likes.once(factors)
    return [
        Vectors("factors", found),
        Vectors("factor_cosine", unit_rows(found), prior=0.4, alike=2),
        Vectors("broad_factors", unit_rows(found[:, :BROAD]), prior=0.4),
    ]


def factors(likes: Likes) -> Dense:
    return column_factors(damping(likes.activity, 0.5) @ likes.matrix @ damping(likes.popularity, 0.25), FACTORS)[0]
