"""Dates in their usual spellings, as seconds since 1970 in UTC."""

import polars as pl

from tdar_tf.data.columns import SKIP, option
from tdar_tf.errors import InputError

_DAY = 86_400
_SPREADSHEET_DAYS = 20_000, 80_000
_SPREADSHEET_1970 = 25_569
_PACKED = r"^((?:19|20)\d\d)(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)"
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


def parse_dates(cells: pl.Series, order: str | None) -> pl.Series:
    """Int64 seconds for one table's trimmed cells. One date such as 13/01/2024 settles the order for all."""
    spellings = cells.drop_nulls().unique().sort().to_frame("cell")
    numbers = spellings.with_columns(number=pl.col("cell").str.replace(",", ".").cast(pl.Float64, strict=False))
    is_number = pl.col("number").is_finite().fill_null(False)
    known = pl.concat([_from_numbers(numbers.filter(is_number)), _from_text(numbers.filter(~is_number), order)])
    for cell in known.filter(pl.col("seconds").is_null())["cell"]:
        raise InputError(
            f"Cannot read the date {cell!r:.60}. Write it like 2024-01-31, check {option('date_order')}, "
            f"or do without dates by giving --time-column {SKIP}."
        )
    return cells.to_frame("cell").join(known, on="cell", how="left", maintain_order="left")["seconds"]


def _from_numbers(numbers: pl.DataFrame) -> pl.DataFrame:
    """20240131, a spreadsheet's day number, or Unix time in any of the usual units."""
    cell, number = pl.col("cell"), pl.col("number")
    packed = pl.when(cell.str.contains(r"^(?:19|20)\d{6}(?:\d{6})?$")).then(cell.str.pad_end(14, "0"))
    packed_seconds = packed.str.to_datetime("%Y%m%d%H%M%S", strict=False).dt.epoch("s")
    unit = pl.when(number >= 1e17).then(1e9).when(number >= 1e14).then(1e6).when(number >= 1e11).then(1e3).otherwise(1)
    seconds = (
        pl.when((packed_seconds.is_not_null() | (number >= 1e8)).all())
        .then(packed_seconds.fill_null(number // unit))
        .when(number.is_between(*_SPREADSHEET_DAYS).all())
        .then(((number - _SPREADSHEET_1970) * _DAY).round())
        .otherwise(number // unit)
    )
    return numbers.select("cell", seconds=seconds.cast(pl.Int64, strict=False))


def _from_text(texts: pl.DataFrame, order: str | None) -> pl.DataFrame:
    lower = pl.col("cell").str.to_lowercase().str.replace(_PACKED, "$1-$2-$3 $4:$5:$6")
    texts = texts.select("cell", day=lower.str.replace(_CLOCK, " "), clock=lower.str.extract_groups(_CLOCK))
    days = _read_days(texts["day"].unique(maintain_order=True), order)
    return texts.join(days, on="day", maintain_order="left").select("cell", seconds=pl.col("midnight") + _clock())


def _clock() -> pl.Expr:
    field = pl.col("clock").struct.field

    def seconds(name: str, unit: int) -> pl.Expr:
        return field(name).cast(pl.Int64, strict=False).fill_null(0) * unit

    hours = seconds("hour", 3600)
    hours = pl.when(field("half").is_null()).then(hours).otherwise(hours % (_DAY // 2))
    afternoon = field("half").eq_missing("p") * (_DAY // 2)
    zone = (seconds("zone_hour", 3600) + seconds("zone_minute", 60)) * (1 - 2 * field("sign").eq_missing("-"))
    return hours + afternoon + seconds("minute", 60) + seconds("second", 1) - zone


def _read_days(days: pl.Series, order: str | None) -> pl.DataFrame:
    # 24-01-15 may start with its year, so it is read only in a stated order.
    tidy = days if order else days.str.replace(r"^\d\d-\d\d-\d\d\b", "")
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
    if order is None:
        order = min(readings, key=lambda name: readings[name].null_count())
        day_first, month_first = readings.values()
        if not day_first.has_nulls() and not month_first.has_nulls():
            for day in days.filter(day_first != month_first):
                raise InputError(
                    f"The date {day.strip()!r} is ambiguous: its day or its month may come first. "
                    f"Give {option('date_order')} day-first or month-first."
                )
    return pl.DataFrame({"day": days, "midnight": readings[order]})
