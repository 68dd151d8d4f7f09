"""What an item borrows from its twins in the source: their popularity, and their users as extra evidence."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Dense, Sparse, unit_rows
from tdar_tf.ranker.ridge import left_out
from tdar_tf.ranker.signal import Fact, Signal, leaning
from tdar_tf.ranker.signals import ease, factors, steps
from tdar_tf.ranker.wording import all_words

# Under this share of the items, twins are mostly chance and add only noise.
FEWEST_TWINNED = 0.03
MAX_BORROWED = 1_000_000
# The signals that are built again from the source's users, with their priors.
LENT = {"ease": 0.1, "one_step": 0.1, "together": 0.1, "factor_cosine": 0.4, "broad_factors": 0.3}


class Borrowed(NamedTuple):
    """For each item, its best twin's `confidence`, and what the twins' `popularity` and the source's `likes` say."""

    confidence: Dense
    popularity: Dense
    likes: Likes
    signals: list[Signal]


def applies(context: Context) -> bool:
    return context.loan is not None and context.loan.twinned >= FEWEST_TWINNED


def build(likes: Likes, context: Context) -> list[Signal]:
    assert context.loan is not None
    by_reviews = context.has_reviews and context.loan.by_title is None
    borrowed = _borrow(context, likes.once(all_words, context)) if by_reviews else context.once(_borrow)
    popularity = Fact("twin_popularity", borrowed.popularity, prior=0.3)
    fans = Fact("twin_fans", borrowed.likes.fan_mean(np.log1p(borrowed.likes.activity), shrink=3))
    # Which of the source's tastes sell here, the more so for what sells there.
    tastes = unit_rows(borrowed.likes.once(factors.factors))
    places = np.column_stack([tastes, tastes * borrowed.popularity[:, None] / 2, borrowed.popularity]).astype(
        np.float32
    )
    sales = Fact("twin_sales", left_out(places, np.log(likes.popularity + 0.5)[:, None], 20)[:, 0], prior=0.3)
    return [
        Fact("twin_confidence", borrowed.confidence),
        popularity,
        fans,
        sales,
        *(leaning(fact, likes.popularity, prior=0.25) for fact in (popularity, fans)),
        *borrowed.signals,
    ]


def _borrow(context: Context, counts: Sparse | None = None) -> Borrowed:
    assert context.loan is not None
    loan = context.loan
    twins = loan.twins(context.item_words if counts is None else counts)
    confidence = twins.max(axis=1).toarray()
    popularity = np.log1p(twins @ loan.popularity / np.maximum(confidence, 1e-6))
    popularity -= np.average(popularity, weights=confidence + 1e-9)
    likes, plain = Likes.from_matrix(_sampled(loan.source.likes @ twins.T)), replace(context, has_reviews=False)
    signals = [
        replace(signal, name=f"twin_{signal.name}", prior=LENT[signal.name], alike=0.4 * signal.alike)
        for group in (ease, steps, factors)
        for signal in group.build(likes, plain)
        if signal.name in LENT
    ]
    return Borrowed(confidence, confidence * popularity, likes, signals)


def _sampled(chances: Sparse) -> Sparse:
    """Each like by its twin's confidence. Only then are users sampled, so the rest of the source takes no room."""
    rng = np.random.default_rng(0)
    chances.sort_indices()
    chances.data = (rng.random(chances.nnz) < 1.2 * chances.data - 0.1).astype(np.float32)
    chances.eliminate_zeros()
    users = rng.permutation(np.flatnonzero(np.diff(chances.indptr) > 1))
    users = users[np.diff(chances.indptr)[users].cumsum() <= MAX_BORROWED]
    return chances[np.sort(users) if len(users) else [0]]
