"""What an item's title and description predict, which is all that is known of a new product."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Sparse, top_per_row, unit_rows, with_data
from tdar_tf.ranker.ridge import largest, left_out, neighbourhoods, ridge_weights
from tdar_tf.ranker.signal import Fact, Neighbours, Signal, Vectors, leaning, typical
from tdar_tf.ranker.signals.factors import factors
from tdar_tf.ranker.wording import of_titles

NEIGHBOURS, PENALTY = 64, 2.0


def applies(context: Context) -> bool:
    return bool(context.described.any())


def build(likes: Likes, context: Context) -> list[Signal]:
    text, alike, sold = context.once(of_titles), context.once(_alike), likes.popularity > 0
    # Each item is regressed on those that have sold, and never on itself.
    blocks = neighbourhoods(text.places, text.neighbours, context.described & sold)
    weights = ridge_weights(text.kernel, np.full(len(sold), PENALTY, np.float32), blocks, 2 * NEIGHBOURS)
    popularity = np.log(likes.popularity + 0.5)
    sales = Fact("title_sales", left_out(text.places, popularity[:, None], 10)[:, 0], prior=0.2)
    trust = (likes.popularity / (likes.popularity + 5))[:, None]
    known = unit_rows(likes.once(factors)) * trust
    signals = [
        sales,
        leaning(sales, likes.popularity),
        Fact("title_appeal", weights @ (popularity - np.average(popularity, weights=sold + 1e-9))),
        Fact("title_fans", weights @ likes.fan_mean(np.log1p(likes.activity)), prior=-0.4),
        Fact("alike_sales", alike @ (popularity - popularity.mean()) / (alike.sum(axis=1) + 1)),
        Fact("alike_sold", np.log(alike @ sold + 0.1), prior=-0.2),
        Vectors("title_taste", unit_rows(known + unit_rows(weights @ known) * (1 - trust)), prior=1.5),
        typical(Neighbours("title_ridge", top_per_row(weights.T.tocsr(), NEIGHBOURS), prior=0.5)),
        typical(Neighbours("alike_titles", with_data(alike, alike.data**2))),
    ]
    return signals if context.encoded is None else [*signals, Vectors("meaning", text.meaning, prior=1, alike=6)]


def _alike(context: Context) -> Sparse:
    text = context.once(of_titles)
    blocks = neighbourhoods(text.places, text.neighbours, context.described)
    return largest(text.kernel, blocks, NEIGHBOURS // 2, len(context.described)).maximum(0)
