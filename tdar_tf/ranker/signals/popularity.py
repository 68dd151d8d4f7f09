"""How much an item is liked and by whom, and whether the history leans the same way."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.signal import Fact, Signal, Vectors, leaning


def applies(context: Context) -> bool:
    return True


def build(likes: Likes, context: Context) -> list[Signal]:
    popularity = Fact("popularity", np.log(likes.popularity + 0.5), prior=0.6)
    fans = Fact("fan_activity", likes.fan_mean(np.log1p(likes.activity)))
    ones = np.ones((likes.shape[1], 1), np.float32)
    return [
        popularity,
        fans,
        Fact("unsold", likes.popularity == 0),
        leaning(popularity, likes.popularity, prior=0.1),
        leaning(fans, likes.popularity, prior=0.2),
        Vectors("history_length", ones, unit=False, power=0, logarithmic=True),
    ]
