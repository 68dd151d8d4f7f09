"""The weights of "bought with this": those that best find the rest of a hidden basket from a few of its items."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from tdar_tf.ranker.examples import make_lists
from tdar_tf.ranker.folds import Fold
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.linear import fit_linear
from tdar_tf.ranker.matrices import Sparse, entry_rows, with_data
from tdar_tf.ranker.signal import Neighbours, Signal, Vectors
from tdar_tf.ranker.signals.baskets import baskets_of
from tdar_tf.ranker.tables import Arrays

FEWEST_BASKETS, LISTS, MOST_GIVEN = 20, 500, 4
PENALTY = 0.3


def basket_lists(likes: Likes, fold: Fold, signals: Sequence[Signal], names: Sequence[str]) -> Arrays | None:
    """Lists for the orders that came after the fold's rows, or None without dates or with too few such orders."""
    if not fold.known.dated:
        return None
    later = likes.keep(likes.liked & (likes.times > fold.known.times.max()))
    if not len(later):
        return None
    baskets, rng = baskets_of(later), np.random.default_rng(0)
    several = np.flatnonzero(np.diff(baskets.indptr) > 1)
    if len(several) < FEWEST_BASKETS:
        return None
    given, rest = split_baskets(baskets[np.resize(rng.permutation(several), min(LISTS, 4 * len(several)))], rng)
    read = [each for each in signals if each.bank == "fact" or _links(each)]
    return make_lists(Fold(Likes.from_matrix(given), rest, fold.among), read, names, None, False, rng)


def split_baskets(baskets: Sparse, rng: np.random.Generator, most: int = MOST_GIVEN) -> tuple[Sparse, Sparse]:
    """One to `most` items of each basket, and the rest, which is never empty."""
    rows, sizes = entry_rows(baskets), np.diff(baskets.indptr)
    counts = np.minimum(rng.geometric(0.5, len(sizes)), np.minimum(sizes - 1, most))
    places = np.empty(baskets.nnz, np.int64)
    places[np.lexsort((rng.random(baskets.nnz), rows))] = np.arange(baskets.nnz) - baskets.indptr[rows]
    given, rest = with_data(baskets, places < counts[rows]), with_data(baskets, places >= counts[rows])
    given.eliminate_zeros()
    rest.eliminate_zeros()
    return given, rest


def basket_weights(signals: Sequence[Signal], lists: Arrays) -> dict[str, float]:
    """By the signals' names. A person's own lists will do for `lists`: their likes are then the basket.

    Only what links two items gets a weight, or whatever sells now would go with everything.
    """
    used = np.array([_links(each) for each in signals])
    some = {name: each[:: 1 + len(each) // (2 * LISTS)] for name, each in lists.items()}
    linking = list(compress(signals, used))
    values, prior = some["signals"][..., used].astype(np.float32), np.array([each.prior for each in linking])
    weights = fit_linear(values, some["labels"], some["offsets"], prior, PENALTY)
    return {each.name: round(float(weight), 4) for each, weight in zip(linking, weights, strict=True)}


def _links(signal: Signal) -> bool:
    return signal.bank.endswith("history") and (
        isinstance(signal, Neighbours) or (isinstance(signal, Vectors) and signal.unit)
    )
