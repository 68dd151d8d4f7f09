"""What was looked at or put in a cart. It is evidence, and never a like."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import entries
from tdar_tf.ranker.signal import Fact, Neighbours, Signal

# A view's weight falls by a factor of e once this share of all views has come after it.
FADING = 0.05


def applies(context: Context) -> bool:
    """Only where the question is what comes next: a look that led to no purchase is all that a random fold leaves."""
    return context.has_views and context.dated


def build(likes: Likes, context: Context) -> list[Signal]:
    if not likes.dated:
        return []
    users, items, times = (likes.views[name].to_numpy() for name in ("user", "item", "time"))
    ages = 1 - np.searchsorted(np.sort(times), times, side="right") / max(len(times), 1)
    viewed, lately = (
        entries(users, items, each, likes.shape) for each in (np.ones(len(ages)), 4 * np.exp(-ages / FADING))
    )
    return [
        Fact("recent_views", np.log1p(lately.sum(axis=0)), prior=0.1),
        Neighbours("viewed", viewed, origin="user", prior=1),
        Neighbours("viewed_lately", lately, origin="user", prior=0.5),
    ]
