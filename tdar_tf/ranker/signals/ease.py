"""EASE (Steck, 2019): each item's likes regressed on its neighbours', with text standing in where likes are few."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Dense, damping, top_per_row, unit_rows
from tdar_tf.ranker.ridge import Ids, neighbourhoods, products, ridge_weights
from tdar_tf.ranker.signal import Neighbours, Signal, typical
from tdar_tf.ranker.signals.factors import factors
from tdar_tf.ranker.signals.steps import neighbours
from tdar_tf.ranker.wording import wording_of

NEIGHBOURS = 96
# The text's weight and the penalty follow the usual item's likes and the item's own, so no shop needs them tuned.
TEXT, USUAL, OWN = 2.0, 3.0, 0.4


def applies(context: Context) -> bool:
    return True


def build(likes: Likes, context: Context) -> list[Signal]:
    fans = (damping(likes.activity, 0.15) @ likes.matrix).T.tocsr()
    own = (fans * fans).sum(axis=1)
    usual = np.float32(own.mean() + 0.2)
    places, near = unit_rows(likes.once(factors)), unit_rows(likes.once(neighbours))
    text = wording_of(likes, context) if context.has_text else None
    if text:
        places, near = np.hstack([places, text.places]), near + 0.7 * unit_rows(text.neighbours)

    def kernel(rows: Ids, columns: Ids) -> Dense:
        return products(fans, rows, columns) + (TEXT * usual * text.kernel(rows, columns) if text else 0)

    blocks = neighbourhoods(places, near, np.ones(len(own), bool))
    weights = ridge_weights(kernel, OWN * own + USUAL * usual, blocks, 2 * NEIGHBOURS).T.tocsr()
    return [typical(Neighbours("ease", top_per_row(weights, NEIGHBOURS, np.abs(weights.data)), prior=0.6, alike=0.3))]
