"""What sells now, and what follows the history's newest items."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import damping, diagonal, top_of_product, unit_rows
from tdar_tf.ranker.signal import Fact, Neighbours, Signal, Vectors, leaning, typical
from tdar_tf.ranker.signals.factors import factors

# A like's weight falls by a factor of e once this share of all rows has come after it. Then the prior.
FADINGS = {"long_trend": (0.15, 1), "trend": (0.04, 1), "short_trend": (0.01, 0.3)}


def applies(context: Context) -> bool:
    return context.dated


def build(likes: Likes, context: Context) -> list[Signal]:
    if not likes.dated:
        return []
    rows = likes.positive
    # Each trend is measured against the next longer one, so it is 0 for an item whose sales are steady.
    facts, rate = [], likes.popularity.astype(np.float64) + 0.5
    for name, (fading, prior) in FADINGS.items():
        weights = np.exp(-rows.ages / fading)
        expected = rate * weights.sum() / rate.sum()
        rise = (rows.by_item(weights) + 0.5) / (expected + 0.5)
        facts.append(Fact(name, np.log(rise), prior=prior))
        rate = rate * rise
    first, last = np.zeros(likes.shape[1]), np.ones(likes.shape[1])
    np.maximum.at(first, rows.items, rows.ages)
    np.minimum.at(last, rows.items, rows.ages)
    facts += [Fact("age", np.log(first + 0.01), prior=-0.3), Fact("last_sale", np.log(last + 0.001))]
    fresh = rows.total(np.exp(-rows.ages / 0.15))
    fresh.data = np.minimum(fresh.data, 1)
    lately = fresh.sum(axis=0)
    step = damping(fresh.sum(axis=1), 0.25) @ fresh @ diagonal((lately + 1) ** -0.5)
    near = top_of_product(step.T.tocsr(), step, 48)
    return [
        *facts,
        leaning(facts[0], likes.popularity),
        leaning(facts[3], likes.popularity),
        typical(Neighbours("recent_step", near, newest=50, prior=0.4)),
        typical(Neighbours("latest_step", near, newest=3, prior=0.1)),
        Vectors("latest_factors", unit_rows(likes.once(factors)), newest=10, prior=0.3),
    ]
