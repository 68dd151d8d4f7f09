"""Training, validation and test rows."""

import logging
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.config import SplitSettings
from tdar_tf.data.domain import NO_VIEWS, PARTS, Domain, no_texts
from tdar_tf.errors import InputError

Method = Literal["column", "time", "random"]
PartOfReview = NDArray[np.int64]
"""For each review, its place in `PARTS`."""

TRAIN, VALIDATION, TEST = range(3)
FEWEST_PAIRS = 10

logger = logging.getLogger(__name__)


class Split(NamedTuple):
    """Three Domains with the same id maps. Only `train` has words, descriptions, attributes and views."""

    train: Domain
    validation: Domain
    test: Domain
    method: Method


def split_domain(domain: Domain, settings: SplitSettings | None = None, seed: int = 0, repeats: bool = False) -> Split:
    """A pair goes to the first part that has a row of it, and takes nothing from its rows in later parts.

    With `repeats`, those later rows are held out as purchases of their own.
    """
    settings = settings or SplitSettings()
    if len(domain.pairs) < FEWEST_PAIRS:
        raise InputError(
            f"The data is too small to split: it has {len(domain.pairs)} distinct (user, item) pairs, "
            f"and at least {FEWEST_PAIRS} are needed."
        )
    method, parts = _assign(domain, settings, seed)
    kept = np.full(len(parts), True) if repeats else parts == _first_parts(domain, parts)[domain.reviews["pair"]]
    undescribed = no_texts("description", domain.item_count)
    wordless = replace(domain.without_words(), descriptions=undescribed, attributes=pl.DataFrame(), views=NO_VIEWS)
    split = Split(
        replace(domain.keep_reviews(parts == TRAIN), views=_training_views(domain, parts, method)),
        wordless.keep_reviews(kept & (parts == VALIDATION)),
        wordless.keep_reviews(kept & (parts == TEST)),
        method,
    )
    for name, part in zip(PARTS, split[:3], strict=True):
        if not part.pairs["liked"].any():
            raise InputError(
                f"The {method} split of {len(domain.pairs)} pairs leaves no liked pair for {name}. "
                "Give more rows, lower min_rating, or choose another split.method."
            )
    return split


def _training_views(domain: Domain, parts: PartOfReview, method: Method) -> pl.DataFrame:
    """A view foretells a purchase, so only those from before the cut are kept, or else those of no held-out pair."""
    if domain.views.is_empty():
        return domain.views
    held_out = domain.rows().filter(parts != TRAIN)
    pair = pl.col("user").cast(pl.Int64) * domain.item_count + pl.col("item")
    is_safe = ~pair.is_in(held_out.select(pair).to_series().implode())
    if method == "time":
        is_safe = (pl.col("time") < held_out["time"].min()).fill_null(is_safe)
    return domain.views.filter(is_safe)


def _assign(domain: Domain, settings: SplitSettings, seed: int) -> tuple[Method, PartOfReview]:
    """Under `auto`, dates decide if they can fill each held-out part to between half and twice its share."""
    is_auto = settings.method == "auto"
    if settings.method == "column" or (is_auto and domain.pairs["split"].count()):
        return "column", _by_column(domain, settings, seed)
    if settings.method == "time" or (is_auto and domain.pairs["time"].count()):
        parts = _by_time(domain, settings)
        sizes = np.bincount(_first_parts(domain, parts), minlength=len(PARTS))
        filled = sizes[VALIDATION:] / _held_out_sizes(len(domain.pairs), settings)
        if not is_auto or ((filled >= 0.5) & (filled <= 2)).all():
            return "time", parts
        logger.warning("The rows have too few different dates to hold out the latest, so the split is random.")
    return "random", _at_random(domain, settings, seed)


def _held_out_sizes(pairs: int, settings: SplitSettings) -> tuple[int, int]:
    return max(1, round(pairs * settings.validation)), max(1, round(pairs * settings.test))


def _first_parts(domain: Domain, parts: PartOfReview) -> PartOfReview:
    first = np.full(len(domain.pairs), TEST)
    np.minimum.at(first, domain.reviews["pair"].to_numpy(), parts)
    return first


def _at_random(domain: Domain, settings: SplitSettings, seed: int) -> PartOfReview:
    count = len(domain.pairs)
    validation, test = _held_out_sizes(count, settings)
    place = np.random.default_rng(seed).permutation(count)[domain.reviews["pair"]]
    return np.digitize(place, [count - validation - test, count - test])


def _by_time(domain: Domain, settings: SplitSettings) -> PartOfReview:
    """Cuts between moments, never inside one. A row with no date goes with its pair's last row, or to train."""
    moments, sizes = np.unique(domain.pairs["time"].drop_nulls().to_numpy(), return_counts=True)
    if not len(moments):
        raise InputError("split.method is `time`, but no row has a date. Name the column with time_column.")
    validation, test = _held_out_sizes(len(domain.pairs), settings)
    from_then_on = sizes[::-1].cumsum()[::-1]
    starts = [moments[np.abs(from_then_on - size).argmin()] for size in (validation + test, test)]
    times, time = domain.reviews["time"], pl.col("time")
    if times.has_nulls():
        times = domain.reviews.select(time.fill_null(time.max().over("pair")).fill_null(moments[0] - 1))["time"]
    return np.digitize(times.to_numpy(), starts)


def _by_column(domain: Domain, settings: SplitSettings, seed: int) -> PartOfReview:
    """A row with no label goes with its pair's last part, or to train. Missing validation rows are drawn."""
    if domain.reviews["split"].is_null().all():
        raise InputError("split.method is `column`, but no row has a `split` of train, validation or test.")
    part = pl.col("split").cast(pl.Enum(PARTS)).to_physical().cast(pl.Int64)
    labels = domain.reviews.select(part.fill_null(part.max().over("pair")).fill_null(TRAIN))
    parts = labels["split"].to_numpy(writable=True)
    if not (parts == VALIDATION).any():
        trained = np.flatnonzero(_first_parts(domain, parts) == TRAIN)
        drawn = np.random.default_rng(seed).permutation(trained)[: _held_out_sizes(len(trained), settings)[0]]
        parts[np.isin(domain.reviews["pair"], drawn) & (parts == TRAIN)] = VALIDATION
    return parts
