"""EASE (Steck, 2019): each item's likes regressed on its neighbours', with text standing in where likes are few."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import damping, top_per_row, unit_rows
from tdar_tf.ranker.ridge import neighbourhoods, ridge_weights
from tdar_tf.ranker.signal import Neighbours, Signal, typical
from tdar_tf.ranker.signals.factors import factors
from tdar_tf.ranker.signals.steps import neighbours
from tdar_tf.ranker.wording import wording_of

NEIGHBOURS = 96


def applies(context: Context) -> bool:
    return True


def build(likes: Likes, context: Context) -> list[Signal]:
    fans = (damping(likes.activity, 0.15) @ likes.matrix).T.tocsr()
    own = (fans * fans).sum(axis=1)
    # The penalty and the text's weight follow the usual item's likes, so that no shop needs them tuned.
    usual = np.float32(own.mean() + 0.2)
    features, places, near = [fans], unit_rows(likes.once(factors)), unit_rows(likes.once(neighbours))
    if context.has_text:
        text = wording_of(likes, context)
        features += [each * usual**0.5 for each in text.features]
        places, near = np.hstack([places, text.places]), near + 0.7 * unit_rows(text.neighbours)
    blocks = neighbourhoods(places, near, np.ones(len(own), bool))
    weights = ridge_weights(features, 0.4 * own + 3 * usual, blocks, 2 * NEIGHBOURS).T.tocsr()
    return [typical(Neighbours("ease", top_per_row(weights, NEIGHBOURS, np.abs(weights.data)), prior=0.5, alike=0.3))]
