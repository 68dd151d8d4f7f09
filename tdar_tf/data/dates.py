"""Dates in their usual spellings, as seconds since 1970 in UTC."""

import logging
import re

import polars as pl

from tdar_tf.data.columns import option
from tdar_tf.errors import InputError

_DAY = 86_400
_YEAR = 365 * _DAY
_SPREADSHEET_DAYS = 20_000, 80_000
_SPREADSHEET_1970 = 25_569
# Systems write the ends of their range, or of the century, for "no date".
_PLAUSIBLE = -69 * _YEAR, 129 * _YEAR
_PLACEHOLDER = (
    r"^(?:-1|[0\W]+|9{6,}|99991231|19000101|19700101|00010101)$|\b(?:0000|0001|1753|1899|1900|2099|2999|9999)\b"
    r"|^1970\W0?1\W0?1(?:\b|[Tt])|^0?1\W0?1\W1970"
)
_MONTH, _DAY_OF_MONTH = "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_YEAR_FIRST = rf"^((?:19|20)\d\d){_MONTH}{_DAY_OF_MONTH}"
_PACKED = (
    (rf"{_YEAR_FIRST}[t_ ]?([0-2]\d)([0-5]\d)([0-5]\d)(?:\d{{3}}$)?", "$1-$2-$3 $4:$5:$6"),
    (rf"{_YEAR_FIRST}[t_ ]?([0-2]\d)([0-5]\d)$", "$1-$2-$3 $4:$5"),
    (rf"{_YEAR_FIRST}\b", "$1-$2-$3"),
    (rf"^([0-3]?\d){_DAY_OF_MONTH}((?:19|20)\d\d)\b", "$1/$2/$3"),
)
# These could be other numbers, so each applies only to a column that has nothing else.
_PACKED_THROUGHOUT = (
    (rf"{_YEAR_FIRST}([01]\d|2[0-3])$", "$1-$2-$3 $4:00"),
    (rf"^((?:19|20)\d\d){_MONTH}$", "$1-$2-01"),
    (r"^((?:19|20)\d\d)$", "$1-01-01"),
    (rf"^(\d\d){_DAY_OF_MONTH}(\d\d)$", "$1/$2/$3"),
)
_CLOCK = (
    r"(?:t|\bat |\b)(?<hour>\d{1,2}):(?<minute>[0-5]\d)(?::(?<second>[0-6]\d)(?:[.,]\d+)?)?\s*(?:(?<half>[ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?"
)
_TIDYING = (
    (r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bof\b", " "),
    (r"(\d)(?:st|nd|rd|th)\b", "${1}"),
    (r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", " ${1} "),
    (r"[\s,./\-年月日]+", " "),
    (r"^ | $", ""),
)

logger = logging.getLogger(__name__)


def parse_dates(cells: pl.Series, order: str | None) -> pl.Series:
    """Int64 seconds for one table's trimmed cells, or null. One date such as 13/01/2024 settles the order for all."""
    seconds = _commonest_spellings(cells)
    others = cells.filter(seconds.is_null()).drop_nulls().unique().sort()
    if others.is_empty():
        return _plausible(seconds)
    dates = others.filter(~is_placeholder(others))
    known = _from_any(dates, order, is_whole_column=seconds.is_null().all())
    is_unknown = known.null_count() > max(len(known) // 10, min(known.count(), 1))
    if is_unknown and seconds.is_null().all() and not _number(others).has_nulls():
        logger.warning(
            "The dates are numbers such as %s, which are no dates. They only put the rows in order.", dates[0]
        )
        return _number(cells).cast(pl.Int64, strict=False)
    return _plausible(seconds.fill_null(cells.replace_strict(dates, known, default=None, return_dtype=pl.Int64)))


def is_placeholder(cells: pl.Series) -> pl.Series:
    suspects = cells.filter(cells.str.contains(_PLACEHOLDER)).unique()
    # A zone, as in +0000, and the fraction of a second or of a day are no year.
    days = suspects.str.to_lowercase().str.replace(rf"{_CLOCK}|^(\d{{5,}})[.,]\d+$", " ").str.strip_chars()
    return cells.is_in(suspects.filter(days.str.contains(_PLACEHOLDER)).implode()).fill_null(False)


def _commonest_spellings(cells: pl.Series) -> pl.Series:
    """Unix times and ISO moments, which large logs have, without the cost of the patterns."""
    number = cells.cast(pl.Int64, strict=False)
    from_milliseconds = pl.when(number.is_between(10**12, 4 * 10**12)).then(number // 1000)
    seconds = pl.select(
        pl.when(number.is_between(10**8, 19 * 10**8)).then(number).otherwise(from_milliseconds)
    ).to_series()
    first = cells.filter(seconds.is_null()).drop_nulls().head(1)
    if iso := re.fullmatch(r"\d{4}-\d\d-\d\d(?:([ T])[\d:.]{8,}( ?)(Z|[+-]\d\d:?\d\d)?)?", "".join(first)):
        zone = {None: "", "Z": "Z"}.get(iso[3], "%z")
        clock = f"{iso[1]}%H:%M:%S%.f{iso[2]}{zone}" if iso[1] else ""
        moments = cells.str.to_datetime(f"%Y-%m-%d{clock}", time_unit="ms", strict=False, cache=False)
        return seconds.fill_null(_plausible(moments.dt.epoch("s")))
    return seconds


def _plausible(seconds: pl.Series) -> pl.Series:
    return pl.select(pl.when(seconds.is_between(*_PLAUSIBLE) & (seconds.abs() >= _DAY)).then(seconds)).to_series()


def _number(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _from_any(cells: pl.Series, order: str | None, is_whole_column: bool) -> pl.Series:
    """Packed digits become text. Other numbers are a spreadsheet's days, or Unix time in any of the usual units."""
    texts = cells.str.to_lowercase().str.replace(r"^(\d+)\.0+$", "$1")
    throughout = [rule for rule in _PACKED_THROUGHOUT if is_whole_column and texts.str.contains(rule[0]).all()]
    for pattern, replacement in throughout[:1] or _PACKED:
        texts = texts.str.replace(pattern, replacement)
    number = pl.lit(_number(texts))
    unit = pl.when(number >= 1e17).then(1e9).when(number >= 1e14).then(1e6).when(number >= 1e11).then(1e3).otherwise(1)
    days = pl.when(number.is_between(*_SPREADSHEET_DAYS)).then(((number - _SPREADSHEET_1970) * _DAY).round())
    from_number = pl.when(number >= 1e8).then(number // unit).otherwise(days).cast(pl.Int64, strict=False)
    seconds = pl.select(from_number).to_series()
    is_text = _number(texts).is_null()
    return seconds.scatter(is_text.arg_true(), _from_text(texts.filter(is_text), order))


def _from_text(texts: pl.Series, order: str | None) -> pl.Series:
    parts = pl.DataFrame({"day": texts.str.replace(_CLOCK, " "), "clock": texts.str.extract_groups(_CLOCK)})
    days = parts["day"].unique(maintain_order=True)
    midnight = parts["day"].replace_strict(days, _read_days(days, order), return_dtype=pl.Int64)
    return parts.select(_clock() + midnight.cast(pl.Int64)).to_series()


def _clock() -> pl.Expr:
    field = pl.col("clock").struct.field

    def seconds(name: str, unit: int) -> pl.Expr:
        return field(name).cast(pl.Int64, strict=False).fill_null(0) * unit

    hours = seconds("hour", 3600)
    hours = pl.when(field("half").is_null()).then(hours).otherwise(hours % (_DAY // 2))
    afternoon = field("half").eq_missing("p") * (_DAY // 2)
    zone = (seconds("zone_hour", 3600) + seconds("zone_minute", 60)) * (1 - 2 * field("sign").eq_missing("-"))
    clock = hours + afternoon + seconds("minute", 60) + seconds("second", 1)
    return pl.when(seconds("hour", 3600) + seconds("minute", 60) <= _DAY).then(clock - zone)


def _read_days(days: pl.Series, order: str | None) -> pl.Series:
    tidy = days
    for pattern, replacement in _TIDYING:
        tidy = tidy.str.replace_all(pattern, replacement)

    def read(*formats: str) -> pl.Series:
        # %Y would take "24" for the year 24.
        dates = [tidy.str.to_date(format_, strict=False) for format_ in formats]
        years = [pl.when(date.dt.year() >= 1000).then(date) for date in dates]
        return pl.select(pl.coalesce(years).cast(pl.Int64) * _DAY).to_series()

    plain = read("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
    readings = {
        "day-first": plain.fill_null(read("%d %m %Y", "%d %m %y")),
        "month-first": plain.fill_null(read("%m %d %Y", "%m %d %y")),
    }
    if order == "year-first" or tidy.str.contains(r"^\d\d \d\d \d\d$").any():
        readings["year-first"] = plain.fill_null(read("%y %m %d"))
    return readings[order] if order else _only_reading(days, readings)


def _only_reading(days: pl.Series, readings: dict[str, pl.Series]) -> pl.Series:
    """The order that reads the most days, if no other fits them as well."""
    most = max(seconds.count() for seconds in readings.values())
    fitting = {name: seconds for name, seconds in readings.items() if 10 * seconds.count() >= 9 * most}
    # Days that are taken for two-digit years are strewn over three decades.
    spans = {name: (seconds - seconds.min()).fill_null(0).sort()[-1:].sum() for name, seconds in fitting.items()}
    longest = max(20 * _YEAR, 2 * float(min(spans.values())))
    most = max(seconds.count() for name, seconds in fitting.items() if spans[name] <= longest)
    best, *rivals = [name for name, seconds in fitting.items() if spans[name] <= longest and seconds.count() == most]
    unread = readings[best].is_null()
    if best != "year-first":
        other = readings["month-first" if best == "day-first" else "day-first"]
        against = days.filter(unread & other.is_not_null())
        if 10 * len(against) > (~unread & other.is_null()).sum():
            raise InputError(
                f"Most dates are {best}, but some, such as {against[0].strip()!r}, are not. "
                f"Write them all like 2024-01-31, or give {option('date_order')}."
            )
    for rival in rivals:
        for day in days.filter(readings[rival] != readings[best]):
            orders = " or ".join([best, *rivals])
            raise InputError(f"The date {day.strip()!r} is ambiguous. Give {option('date_order')} {orders}.")
    return readings[best]
