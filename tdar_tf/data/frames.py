"""Typed tables (frames, Parquet, xlsx) as batches of text cells, a column for each role."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from tdar_tf.data import limits
from tdar_tf.data.columns import Layout
from tdar_tf.data.files import digest
from tdar_tf.errors import InputError

HEADER_SEARCH = 30
"""The header is looked for among this many rows."""


def frame_batches(frame: Any, layout: Layout) -> Iterator[pl.DataFrame]:
    table = _to_polars(frame)
    yield from _in_batches(_as_text(table, layout.find(table.columns)))


def frame_digest(frame: Any) -> str:
    table = _to_polars(frame)
    hashes = [table.hash_rows(seed).sort().to_numpy().tobytes() for seed in (0, 1)]
    return digest([pl.__version__.encode(), repr(table.schema).encode(), *hashes])


def parquet_batches(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    limits.check_size(unpacked + metadata.num_rows, path.stat().st_size)
    table = pl.scan_parquet(path.resolve(), glob=False)
    names = table.collect_schema().names()
    places = layout.find(names)
    for batch in table.select(pl.nth(place).alias(role) for role, place in places.items()).collect_batches():
        yield from _in_batches(_as_text(batch, {role: place for place, role in enumerate(places)}))


def workbook_batches(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    """Every visible sheet with the best header, so that a cover sheet is skipped and a second page is not."""
    import fastexcel

    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_size(unpacked, path.stat().st_size, limits.WORKBOOK_BYTES)
    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
        tables = [sheet.to_polars() for sheet in sheets if sheet.visible == "visible" and sheet.height]
    except fastexcel.FastExcelError as error:
        raise InputError("It is a zip archive, but no readable xlsx workbook. Unpack it, or save it again.") from error
    headed = [_below_header(table, layout) for table in tables]
    usable = [(names, table) for names, table in headed if layout.score(names) >= len(layout.required)]
    for names, table in usable or headed[:1]:
        yield from _in_batches(_as_text(without_empty_rows(table), layout.find(names)))


def without_empty_rows(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.filter(pl.any_horizontal(pl.all().str.contains(r"\S")))


def _below_header(table: pl.DataFrame, layout: Layout) -> tuple[list[str], pl.DataFrame]:
    rows = [[cell or "" for cell in row] for row in table.head(HEADER_SEARCH).rows()]
    header = max(range(len(rows)), key=lambda row: (layout.score(rows[row]), sum(map(bool, rows[row])) > 1))
    return rows[header], table.slice(header + 1)


def _to_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    if not frame.columns.is_unique:
        raise InputError(f"The frame repeats a column name: {list(frame.columns)}. Rename one.")
    # Object columns may mix numbers with text, which Arrow refuses.
    loose = frame.select_dtypes(include="object", exclude="str").columns
    return pl.from_pandas(frame.assign(**{name: frame[name].map(cell_text, na_action="ignore") for name in loose}))


def cell_text(value: object) -> str | None:
    """A Python value as text. Lists are joined, as in Amazon's descriptions."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0):
        return " ".join(filter(None, map(cell_text, value)))  # type: ignore[call-overload]
    return str(value).removesuffix(".0")


def _as_text(table: pl.DataFrame, places: dict[str, int]) -> pl.DataFrame:
    return pl.DataFrame({role: _column_text(table.to_series(place), role) for role, place in places.items()})


def _column_text(column: pl.Series, role: str) -> pl.Series:
    if column.dtype.is_nested():
        return pl.Series(map(cell_text, column.to_list()), dtype=pl.String)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        exact = 2**24 if column.dtype == pl.Float32 else 2**53
        if role in ("user", "item") and (column.abs() > exact).any():
            raise InputError(f"The {role} ids are floating-point numbers too long to be exact. Store them as text.")
    text = column.cast(pl.String)
    return text.str.replace(r"\.0+$", "") if column.dtype.is_numeric() else text


def _in_batches(cells: pl.DataFrame) -> Iterator[pl.DataFrame]:
    sizes = cells.select(pl.sum_horizontal(pl.all().str.len_bytes().cast(pl.Int64))).to_series()
    start = 0
    for length in (sizes.cum_sum() // limits.LINE_BYTES).rle().struct["len"]:
        yield cells.slice(start, length)
        start += length
