"""What an item's title and description predict, which is all that is known of a new product."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Sparse, top_per_row, unit_rows
from tdar_tf.ranker.ridge import neighbourhoods, ridge_weights
from tdar_tf.ranker.signal import Fact, Neighbours, Signal, Vectors, leaning, typical
from tdar_tf.ranker.signals.factors import factors
from tdar_tf.ranker.wording import of_titles

NEIGHBOURS = 48


def applies(context: Context) -> bool:
    return bool(context.described.any())


def build(likes: Likes, context: Context) -> list[Signal]:
    text, weights = context.once(of_titles), context.once(_regression)
    sold = likes.popularity > 0
    popularity = np.log(likes.popularity + 0.5)
    appeal = Fact("title_appeal", weights @ ((popularity - popularity[sold].mean()) * sold), prior=0.3)
    fans = Fact("title_fans", weights @ likes.fan_mean(np.log1p(likes.activity)))
    taste = weights @ unit_rows(likes.once(factors))
    signals = [
        appeal,
        fans,
        Fact("title_sales", weights @ (sold - sold.mean()), prior=0.3),
        leaning(appeal, likes.popularity),
        Vectors("title_taste", unit_rows(taste), prior=0.5),
        typical(Neighbours("title_ridge", top_per_row(weights.T.tocsr(), NEIGHBOURS), prior=0.2)),
    ]
    if context.encoded is not None:
        signals.append(Vectors("meaning", text.meaning, prior=1.5, alike=6))
    return signals


def _regression(context: Context) -> Sparse:
    text = context.once(of_titles)
    blocks = neighbourhoods(text.places, text.neighbours, context.described)
    return ridge_weights(text.features, np.full(len(context.described), 1.0, np.float32), blocks, 128)
