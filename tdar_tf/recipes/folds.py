"""Which pairs the default recipe hides, and which rows it may read to predict them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.signals.lists import Examples
from tdar_tf.signals.rows import Rows

_HELD_OUT_EACH = 10

Mask = NDArray[np.bool_]


def asks_about_the_future(train: Domain, validation: Domain | None) -> bool:
    """Whether the validation rows are, for the most part, later than the training rows."""
    if validation is None:
        return False
    late, usual = train.pairs["time"].quantile(0.75), validation.pairs["time"].quantile(0.5)
    return late is not None and usual is not None and usual > late


def folds(rows: Rows, settings: Settings, rng: np.random.Generator) -> Iterator[Examples]:
    """Hides periods and then random parts, one at a time, until there are enough examples.

    Only periods teach what time means, but sparse data has too few people who come back to learn the rest from.
    """
    count, wanted = settings.signals.folds, settings.signals.examples
    undated, part_of = replace(rows, times=np.zeros_like(rows.times)), rng.permutation(len(rows)) % count
    parts = ((undated, part_of != part, part_of == part) for part in range(count))
    for whole, known, hidden in chain(_periods(rows, count), parts):
        if settings.repeats:
            # A pair that was bought again is to be predicted from a history that holds it.
            hidden = hidden | (known & rows.repeated & (rng.random(len(rows)) < hidden.mean()))
        hidden = hidden & np.isin(rows.users, rows.users[known])
        yield sample_of(rows, whole.keep(known), hidden, settings.signals.examples, rng)
        if (wanted := wanted - int(hidden.sum())) <= 0:
            return


def _periods(rows: Rows, count: int) -> Iterator[tuple[Rows, Mask, Mask]]:
    """The later half of the pairs in `count` periods, newest first: each one's past, and the period itself."""
    period_of = (rows.ages * 2 * count).astype(int)
    for period in range(count):
        past, hidden = period_of > period, period_of == period
        if past.any() and hidden.any():
            yield rows, past, hidden


def held_out(rows: Rows, validation: Domain, settings: Settings, rng: np.random.Generator) -> Examples:
    """The validation pairs of a sample of users, each user's capped."""
    users, items = (ids.astype(np.int32) for ids in validation.liked().nonzero())
    chosen = rng.permutation(np.unique(users))[: settings.training.validation_users]
    kept = np.isin(users, chosen) & (np.arange(len(users)) - np.searchsorted(users, users) < _HELD_OUT_EACH)
    return Examples(rows, users[kept], items[kept])


def sample_of(rows: Rows, known: Rows, hidden: Mask, most: int, rng: np.random.Generator) -> Examples:
    chosen = np.sort(rng.permutation(np.flatnonzero(hidden))[:most])
    return Examples(known, rows.users[chosen], rows.items[chosen])
