"""The taste and the popularity that an item's text would mean in the source. An item needs no twin for that."""

import numpy as np

from tdar_tf.data.counts import recolumn
from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Dense, centred, diagonal, unit_rows
from tdar_tf.ranker.ridge import left_out
from tdar_tf.ranker.signal import Fact, Signal, Vectors, leaning
from tdar_tf.ranker.wording import all_words


def applies(context: Context) -> bool:
    return context.loan is not None


def build(likes: Likes, context: Context) -> list[Signal]:
    assert context.loan is not None
    source = context.loan.source
    predicted = {"word": _by_words(context, likes) if context.has_reviews else context.once(_by_words)}
    if context.encoded is not None and len(source.encoded_mean):
        predicted["encoded"] = context.once(_by_encoder)
    facts = [Fact(f"{name}_appeal", each[:, 0]) for name, each in predicted.items()]
    if context.has_reviews and source.review_appeal.any():
        reviews = unit_rows(recolumn(likes.words, context.words, source.words) @ diagonal(source.review_rarity))
        facts.append(Fact("review_appeal", likes.review_mean(reviews @ source.review_appeal, shrink=2)))
    places = np.hstack([centred(each[:, 1:]) for each in predicted.values()]) / np.float32(len(predicted) ** 0.5)
    return [
        Fact("taste_sales", left_out(places, np.log(likes.popularity + 0.5)[:, None], 20)[:, 0], prior=0.2),
        *facts,
        *(leaning(fact, likes.popularity, prior=0.5) for fact in facts),
        *(Vectors(f"{name}_taste", centred(each[:, 1:]), prior=0.5) for name, each in predicted.items()),
    ]


def _by_words(context: Context, likes: Likes | None = None) -> Dense:
    assert context.loan is not None
    counts = context.item_words if likes is None else likes.once(all_words, context)
    return context.loan.read(counts) @ context.loan.source.word_taste


def _by_encoder(context: Context) -> Dense:
    assert context.loan is not None
    assert context.encoded is not None
    source, encoded = context.loan.source, context.encoded
    return unit_rows(encoded - source.encoded_mean * encoded.any(axis=1, keepdims=True)) @ source.encoded_taste
