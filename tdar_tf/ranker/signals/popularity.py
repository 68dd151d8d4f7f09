"""How much an item is liked and by whom, and whether the history leans the same way."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.signal import Fact, Signal, Vectors, leaning


def applies(context: Context) -> bool:
    return True


def build(likes: Likes, context: Context) -> list[Signal]:
    popularity = Fact("popularity", np.log(likes.popularity + 0.5), prior=1)
    fans = Fact("fan_activity", likes.fan_mean(np.log1p(likes.activity)), prior=-0.8)
    ones = np.ones((likes.shape[1], 1), np.float32)
    return [
        popularity,
        fans,
        Fact("unsold", likes.popularity == 0, prior=0.4),
        leaning(popularity, likes.popularity, prior=0.15),
        leaning(fans, likes.popularity, prior=0.6),
        Vectors("history_length", ones, unit=False, power=0, logarithmic=True),
    ]
