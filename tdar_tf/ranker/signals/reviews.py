"""How an item is reviewed, and whether the history leans the same way."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.signal import Fact, Signal, leaning
from tdar_tf.ranker.wording import wording_of


def applies(context: Context) -> bool:
    return context.has_reviews


def build(likes: Likes, context: Context) -> list[Signal]:
    items = wording_of(likes, context).items
    typical = items @ (likes.popularity @ items)
    facts = [
        Fact("review_length", likes.review_mean(np.log1p(np.diff(likes.words.indptr)))),
        Fact("typical_wording", typical / max(typical.mean(), 1e-9)),
    ]
    return [*facts, *(leaning(fact, likes.popularity) for fact in facts)]
