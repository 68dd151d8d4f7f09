"""What an item borrows from its twins in the source: their popularity, and their users as extra evidence."""

from dataclasses import replace

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Sparse
from tdar_tf.ranker.signal import Fact, Signal, leaning
from tdar_tf.ranker.signals import ease, factors, steps
from tdar_tf.ranker.wording import all_words

# Under this share of the items, twins are mostly chance and add only noise.
FEWEST_TWINNED = 0.03
MAX_BORROWED = 1_000_000
# The signals that are built again from the source's users.
LENT = ("ease", "one_step", "factor_cosine", "broad_factors")


def applies(context: Context) -> bool:
    return context.loan is not None and context.loan.twinned >= FEWEST_TWINNED


def build(likes: Likes, context: Context) -> list[Signal]:
    assert context.loan is not None
    by_reviews = context.has_reviews and context.loan.by_title is None
    confidence, popularity, *others = (
        _borrow(context, likes.once(all_words, context)) if by_reviews else context.once(_borrow)
    )
    assert isinstance(popularity, Fact)
    return [confidence, popularity, leaning(popularity, likes.popularity), *others]


def _borrow(context: Context, counts: Sparse | None = None) -> list[Signal]:
    assert context.loan is not None
    loan = context.loan
    twins = loan.twins(context.item_words if counts is None else counts)
    confidence = twins.max(axis=1).toarray()
    popularity = np.log1p(twins @ loan.popularity / np.maximum(confidence, 1e-6))
    popularity -= np.average(popularity, weights=confidence + 1e-9)
    borrowed, plain = Likes.from_matrix(_sampled(loan.source.likes @ twins.T)), replace(context, has_reviews=False)
    learned = [signal for group in (ease, steps, factors) for signal in group.build(borrowed, plain)]
    return [
        Fact("twin_confidence", confidence),
        Fact("twin_popularity", confidence * popularity, prior=0.2),
        *(
            replace(each, name=f"twin_{each.name}", prior=0.4 * each.prior, alike=0.4 * each.alike)
            for each in learned
            if each.name in LENT
        ),
    ]


def _sampled(chances: Sparse) -> Sparse:
    """Each like by its twin's confidence. Only then are users sampled, so the rest of the source takes no room."""
    rng = np.random.default_rng(0)
    chances.sort_indices()
    chances.data = (rng.random(chances.nnz) < 1.2 * chances.data - 0.1).astype(np.float32)
    chances.eliminate_zeros()
    users = rng.permutation(np.flatnonzero(np.diff(chances.indptr) > 1))
    users = users[np.diff(chances.indptr)[users].cumsum() <= MAX_BORROWED]
    return chances[np.sort(users) if len(users) else [0]]
