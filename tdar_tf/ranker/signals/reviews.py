"""How an item is reviewed, and whether the history and the user's own reviews lean the same way."""

import numpy as np

from tdar_tf.data.counts import sum_rows
from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import diagonal, unit_rows, with_data
from tdar_tf.ranker.signal import Fact, Signal, Vectors, leaning
from tdar_tf.ranker.wording import wording_of

TOPICS = 48


def applies(context: Context) -> bool:
    return context.has_reviews


def build(likes: Likes, context: Context) -> list[Signal]:
    text, bags = wording_of(likes, context), sum_rows(likes.words, likes.users, likes.shape[0])
    own = unit_rows(with_data(bags, 1 + np.log(bags.data)) @ diagonal(text.weights) @ text.word_topics[:, :TOPICS])
    typical = text.items @ (likes.popularity @ text.items)
    length = Fact("review_length", likes.review_mean(np.log1p(np.diff(likes.words.indptr))))
    wording = Fact("typical_wording", typical / max(typical.mean(), 1e-9))
    own_topics = Vectors("own_topics", unit_rows(text.topics[:, :TOPICS]), origin="user", rows=own, prior=1)
    return [own_topics, length, wording, leaning(length, likes.popularity, prior=1), leaning(wording, likes.popularity)]
