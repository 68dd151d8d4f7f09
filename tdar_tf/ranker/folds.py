"""What training hides. A fold imitates a question that serving will ask, and hides all that the answer brings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from tdar_tf.data.domain import Domain
from tdar_tf.ranker.likes import Likes, Mask
from tdar_tf.ranker.matrices import Sparse, entries, with_data

# The shares of the rows in one period, and of the items in one fold of new items.
PERIOD, NEW_ITEMS = 0.04, 0.2


class Fold(NamedTuple):
    """`hidden`, users by items, is to be predicted from `known`. Only the items of `among` compete."""

    known: Likes
    hidden: Sparse
    among: Mask


def asks_about_the_future(train: Domain, validation: Domain | None) -> bool:
    """Whether the validation rows are, for the most part, later than the training rows."""
    if validation is None:
        return False
    late, usual = train.pairs["time"].quantile(0.75), validation.pairs["time"].quantile(0.5)
    return late is not None and usual is not None and usual > late


def periods(likes: Likes, count: int, repeats: bool) -> Iterator[Fold]:
    """The latest periods, newest first. Each is predicted from its own past, among the items that were on sale."""
    never_sold = likes.by_item(np.ones(len(likes))) == 0
    period_of = (likes.ages / PERIOD).astype(int)
    for period in range(count):
        past, hidden = period_of > period, period_of == period
        if past.any() and hidden.any():
            known = likes.keep(past, (likes.views["time"] <= likes.times[past].max()).to_numpy())
            yield _fold(likes, known, hidden, never_sold | (likes.by_item(past | hidden) > 0), repeats)


def random_parts(likes: Likes, count: int, described: Mask, repeats: bool, rng: np.random.Generator) -> Iterator[Fold]:
    """One of `count` parts of the pairs at a time, or with `repeats` of the rows, and with no dates.

    A few items are hidden whole too, which teaches what an item that is new, and not just unwanted, is worth.
    """
    likes, units = likes.undated(), np.arange(len(likes)) if repeats else likes.pairs
    part_of, share = rng.permutation(units[-1] + 1)[units] % count, new_share(likes, described)
    for part in range(count):
        hidden = part_of == part
        new = (described & (rng.random(likes.shape[1]) < share))[likes.items]
        yield _fold(likes, _without(likes, hidden | new), hidden, described | (likes.by_item(~hidden) > 0), repeats)


def new_items(likes: Likes, count: int, described: Mask, rng: np.random.Generator) -> Iterator[Fold]:
    """Parts of the items that have a title, with all their rows. They compete with each other."""
    part_of = (rng.random(likes.shape[1]) / NEW_ITEMS).astype(int)
    for part in range(count):
        new = described & (part_of == part) & (likes.popularity > 0)
        hidden = new[likes.items]
        if hidden.any() and not hidden.all():
            yield _fold(likes, _without(likes, hidden, new), hidden, new, repeats=False)


def held_out(likes: Likes, validation: Domain, repeats: bool) -> Fold:
    wanted = validation.liked()
    return Fold(likes, wanted if repeats else (wanted > likes.matrix).astype(np.float32), np.ones(likes.shape[1], bool))


def new_share(likes: Likes, described: Mask) -> float:
    """The share of the items that are unsold beyond what chance explains, by Chao's estimate of the unseen."""
    unsold, once, twice = np.bincount(likes.popularity[described].astype(int), minlength=3)[:3]
    return float(np.clip((unsold - once**2 / (twice + 1)) / max(int(described.sum()), 1), 0.01, 0.05))


def _without(likes: Likes, hidden: Mask, items: Mask | None = None) -> Likes:
    """A look at an item leads up to its purchase, so it is hidden with it."""
    views, width = likes.views, likes.shape[1]
    looked_at = views.select(pl.col("user").cast(pl.Int64) * width + pl.col("item"))["user"].to_numpy()
    gone = np.isin(looked_at, likes.users[hidden].astype(np.int64) * width + likes.items[hidden])
    return likes.keep(~hidden, ~(gone if items is None else items[views["item"].to_numpy()]))


def _fold(likes: Likes, known: Likes, hidden: Mask, among: Mask, repeats: bool) -> Fold:
    hidden = hidden & likes.liked
    wanted = entries(likes.users[hidden], likes.items[hidden], np.ones(hidden.sum()), likes.shape)
    if not repeats:
        wanted = wanted > wanted * known.total(np.ones(len(known)))
    return Fold(known, with_data(wanted, np.ones(wanted.nnz)), among)
