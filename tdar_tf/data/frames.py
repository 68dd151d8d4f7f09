"""Typed tables (frames and Parquet) as batches of text cells, a column for each role."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tdar_tf.data import limits
from tdar_tf.data.columns import LIST_MARK, OTHER, Filled, Layout
from tdar_tf.data.files import digest
from tdar_tf.data.ids import trimmed
from tdar_tf.errors import InputError


def frame_batches(frame: Any, layout: Layout) -> Iterator[pl.DataFrame]:
    table = _to_polars(frame)
    yield from text_batches(table, layout.find(table.columns, filled_in(table)), _numbered(1, len(table)))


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
    places = layout.find(names, lambda place: filled_in(table.select(pl.nth(place)).collect())(0))
    done = 0
    for batch in table.collect_batches():
        yield from text_batches(batch, places, _numbered(done + 1, len(batch)))
        done += len(batch)


def filled_in(table: pl.DataFrame) -> Filled:
    def filled(place: int) -> int:
        return _column_text(table.to_series(place), "").to_frame("cell").select(trimmed(pl.col("cell")).count()).item()

    return filled


def is_filled(cells: pl.DataFrame) -> pl.Series:
    """Whether each row of text cells holds anything."""
    return cells.select(pl.any_horizontal(pl.all().str.contains(r"\S")).fill_null(False)).to_series()


def unread_hash(table: pl.DataFrame, places: dict[str, int]) -> pl.Series:
    """Of each row's other cells, which tell a second order from a copy of the first."""
    unread = {str(place): column for place, column in enumerate(table) if place not in places.values()}
    flat = {
        name: column for name, column in unread.items() if not (column.dtype.is_nested() or column.dtype.is_object())
    }
    return pl.DataFrame(flat).hash_rows() if flat else pl.zeros(len(table), pl.UInt64, eager=True)


def _numbered(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True)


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
    if isinstance(value, list | tuple | np.ndarray):
        return LIST_MARK.join(filter(None, map(cell_text, value)))
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0")


def _column_text(column: pl.Series, role: str) -> pl.Series:
    if role.startswith(OTHER) and column.dtype in (pl.Binary, pl.Duration, pl.Object, pl.Struct, pl.Array):
        return pl.repeat(None, len(column), dtype=pl.String, eager=True)
    if column.dtype.is_nested():
        return pl.Series(map(cell_text, column.to_list()), dtype=pl.String)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        exact = 2**24 if column.dtype == pl.Float32 else 2**53
        if role in ("user", "item") and (column.abs() > exact).any():
            raise InputError(f"The {role} ids are floating-point numbers too long to be exact. Store them as text.")
    text = column.cast(pl.String)
    return text.str.replace(r"\.0+$", "") if column.dtype.is_numeric() else text


def text_batches(table: pl.DataFrame, places: dict[str, int], lines: pl.Series) -> Iterator[pl.DataFrame]:
    """The roles' columns as text, in batches of about `LINE_BYTES`."""
    cells = pl.DataFrame({role: _column_text(table.to_series(place), role) for role, place in places.items()})
    sizes = cells.select(pl.sum_horizontal(pl.all().str.len_bytes().cast(pl.Int64))).to_series()
    cells, start = cells.with_columns(line=lines, unread=unread_hash(table, places)), 0
    for length in (sizes.cum_sum() // limits.LINE_BYTES).rle().struct["len"]:
        yield cells.slice(start, length)
        start += length
