"""What counts as a like: ratings, quantities and kinds of event."""

import logging
import math
from collections import Counter
from typing import NamedTuple

import polars as pl

from tdar_tf.config import ReadSettings
from tdar_tf.data.columns import SKIP, option, plain
from tdar_tf.errors import InputError

_EVENTS = {
    "like": "purchase purchased buy bought order ordered transaction sale paid booking booked like liked favorite "
    "favourite fav rating rate rated review play download subscribe",
    "view": "view viewed pv pageview productview viewitem itemview detail detailview click clicked clicks cart carts "
    "addtocart addedtocart cartadd basket addtobasket wishlist addtowishlist checkout begincheckout",
    "refund": "refund refunded return returned cancel cancelled canceled cancellation chargeback",
    "dislike": "dislike disliked unlike",
    "ignore": "impression removefromcart",
}
EVENT = pl.Enum(list(_EVENTS))
_MEANINGS = {kind: meaning for meaning, kinds in _EVENTS.items() for kind in [*kinds.split(), meaning]}
_ENOUGH_TO_REACH_THE_TOP = 100

logger = logging.getLogger(__name__)


class Scale(NamedTuple):
    """Ratings lie above `bottom`, or on it where `has_bottom`. What lies outside means "not rated"."""

    bottom: float
    top: float
    has_bottom: bool

    @property
    def highest_dislike(self) -> float:
        return round(self.bottom + (self.top - self.bottom) * 2 / 5, 6)


def parse_numbers(cells: pl.Series) -> pl.Series:
    """4, 4.5, 4,5, "4/5", "4 stars", ★★★★☆, true, or an accountant's (4) and 4-. Null where it is none."""
    if not cells.count():
        return cells.cast(pl.Float64)
    spellings = cells.unique().drop_nulls()
    numbers = spellings.cast(pl.Float64, strict=False)
    if numbers.has_nulls() or not numbers.is_finite().all():
        numbers = spellings.to_frame().select(_spelled_number()).to_series()
    return cells.replace_strict(spellings, numbers, default=None, return_dtype=pl.Float64)


def _spelled_number() -> pl.Expr:
    cell = pl.first().str.to_lowercase().replace({"true": "1", "false": "0", "yes": "1", "no": "0"})
    cell = cell.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$|^\x{2212}([\d.,]+)$", "-${1}${2}${3}")
    cell = cell.str.replace_all(r"([1-9]\d*),(\d{3})\b", "${1}${2}")
    number = cell.str.extract(r"^([+-]?[0-9]*[.,]?[0-9]+(?:e[+-]?[0-9]+)?)(?:$|[\s/%★*]|-?star)").str.replace(",", ".")
    return number.cast(pl.Float64).fill_null(cell.str.count_matches("[★⭐]").replace(0, None))


def liked_ratings(ratings: pl.Series, cells: pl.Series, settings: ReadSettings, rules: Counter[str]) -> pl.Series:
    """Whether each of one table's ratings is a like, or null where there is none."""
    if ratings.is_null().all():
        return ratings.cast(pl.Boolean)
    scale, given = _scale(ratings.drop_nulls(), cells), ratings.count()
    if scale:
        on_scale = ratings.is_between(scale.bottom, scale.top, "both" if scale.has_bottom else "right")
        ratings = pl.select(pl.when(on_scale).then(ratings)).to_series()
        rules["have a mark for 'not rated', outside the scale"] += given - ratings.count()
    if settings.min_rating is not None:
        liked, rule = ratings >= settings.min_rating, f"below {settings.min_rating:g} (min_rating)"
    elif scale:
        liked, rule = ratings > scale.highest_dislike, f"{scale.highest_dislike:g} or less of {scale.top:g}"
    else:
        logger.warning("The ratings fit no usual scale, so every row is a like. Give %s.", option("min_rating"))
        return ratings.clear(len(ratings)).cast(pl.Boolean)
    rules[f"are rated {rule}: seen, but not liked"] += int((~liked).sum())
    return liked


def _scale(ratings: pl.Series, cells: pl.Series) -> Scale | None:
    """None for counts, such as plays or hours, which have no top."""
    for top in cells.unique().str.extract(r"(?:/|\bof)\s*([1-9]\d*)").drop_nulls().cast(pl.Float64).sort()[-1:]:
        return Scale(0, top, has_bottom=True)
    marks = ratings.abs().is_in([99.0, 999.0, 9999.0])
    if (ratings.filter(~marks).abs() <= 10).all() and not marks.all():
        ratings = ratings.filter(~marks)
    # A rare slip, such as 55 for 5, must not stretch the scale.
    positive = ratings.filter(ratings > 0)
    high, low = positive.quantile(0.99, "higher") or 0, ratings.quantile(0.01, "lower") or 0
    tops = (1, 2, 3, 4, 5, 7, 10, 20, 100) if len(ratings) >= _ENOUGH_TO_REACH_THE_TOP else (1, 5, 10, 100)
    if high <= 5 and (ratings == 5).any():
        high = 5
    top = next((top for top in tops if high <= top), math.inf)
    if top > 10 and (positive.quantile(0.5) or 0) <= top * 2 / 5:
        return None
    if high and ((ratings == -1).any() if top == 1 else -top <= low <= -high / 2 and low != -1):
        return Scale(-top, top, has_bottom=True)
    return Scale(0, top, has_bottom=top == 1 and high > 0)


def parse_events(cells: pl.Series, stated: str | None) -> pl.Series:
    """What each kind of event means. `stated` is the setting `events`."""
    meanings = dict(_MEANINGS)
    for kind, _, meaning in (each.rpartition("=") for each in (stated.split(",") if stated else [])):
        if not kind or plain(meaning) not in _MEANINGS:
            raise InputError(f"{option('events')} takes KIND=MEANING,... The meanings are {', '.join(_EVENTS)}.")
        meanings[plain(kind)] = _MEANINGS[plain(meaning)]
    kinds = cells.unique().drop_nulls().sort()
    if unknown := [kind for kind in kinds if plain(kind) not in meanings]:
        raise InputError(
            f"These kinds of event are unknown: {', '.join(f'{kind!r:.40}' for kind in unknown[:20])}. Say what they "
            f"mean with {option('events')}, such as '{unknown[0]:.40}=view'. The meanings are {', '.join(_EVENTS)}. "
            f"If the column holds no events, give --event-column {SKIP}."
        )
    known = pl.Series([meanings[plain(kind)] for kind in kinds], dtype=EVENT)
    return cells.replace_strict(kinds, known, default=None, return_dtype=EVENT)


def settle_returns(rows: pl.DataFrame, rules: Counter[str]) -> pl.DataFrame:
    """`rows`, sorted by pair and time, with `liked` as it stood after each, so that a later return leaks nothing.

    A return that leaves something is no purchase and changes nothing, so its row goes.
    """
    quantity, liked, pair = pl.col("quantity"), pl.col("liked"), ("user", "item")
    is_return = (pl.col("event").eq_missing("refund") | (quantity <= 0)).fill_null(False)
    returned = rows.filter(is_return).select(pair)
    if returned.is_empty():
        return rows
    touched = rows.with_row_index("place").join(returned, on=pair, how="semi")
    touched = touched.sort(*pair, "time", is_return, "place")
    # A review beside its order is no second purchase, and a refund of no stated size undoes the last one.
    bought = pl.when(~is_return).then(quantity.fill_null(liked.is_null() & ~pl.col("has_text")))
    touched = touched.with_columns(bought=bought).with_columns(last=pl.col("bought").replace(0, None))
    size = pl.coalesce(quantity.abs(), pl.col("last").forward_fill(), 1)
    touched = touched.with_columns(
        is_kept=(pl.col("bought").fill_null(-size).cum_sum() > 1e-6).over(pair),
        is_after_return=(is_return.cum_sum() > 0).over(pair),
        opinion=liked.forward_fill().over(pair).fill_null(True),
    )
    is_partial = is_return & pl.col("is_kept")
    rules["are returns that leave nothing of their pair: seen, but not liked"] += len(
        touched.filter(is_return & ~pl.col("is_kept"))
    )
    rules["are partial returns, which leave their pair liked"] += len(touched.filter(is_partial))
    settled = touched.filter(~is_partial | pl.col("has_text") | liked.is_not_null()).with_columns(
        liked=pl.when("is_after_return").then(pl.col("is_kept") & pl.col("opinion")).otherwise(liked),
    )
    untouched = rows.join(returned, on=pair, how="anti", maintain_order="left")
    return untouched.merge_sorted(settled.select(rows.columns), "key")
