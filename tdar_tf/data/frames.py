"""Typed tables (frames and Parquet) as batches of text cells, a column for each role."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tdar_tf.data import limits
from tdar_tf.data.columns import LIST_MARK, Layout
from tdar_tf.data.files import digest
from tdar_tf.errors import InputError

HEADER_SEARCH = 30
"""The header is looked for among this many rows."""


def frame_batches(frame: Any, layout: Layout) -> Iterator[pl.DataFrame]:
    table = _to_polars(frame)
    yield from text_batches(table, layout.find(table.columns))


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
        yield from text_batches(batch, {role: place for place, role in enumerate(places)})


def without_empty_rows(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.filter(pl.any_horizontal(pl.all().str.contains(r"\S")))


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
    if column.dtype.is_nested():
        return pl.Series(map(cell_text, column.to_list()), dtype=pl.String)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        exact = 2**24 if column.dtype == pl.Float32 else 2**53
        if role in ("user", "item") and (column.abs() > exact).any():
            raise InputError(f"The {role} ids are floating-point numbers too long to be exact. Store them as text.")
    text = column.cast(pl.String)
    return text.str.replace(r"\.0+$", "") if column.dtype.is_numeric() else text


def text_batches(table: pl.DataFrame, places: dict[str, int]) -> Iterator[pl.DataFrame]:
    """The roles' columns as text, in batches of about `LINE_BYTES`."""
    cells = pl.DataFrame({role: _column_text(table.to_series(place), role) for role, place in places.items()})
    sizes = cells.select(pl.sum_horizontal(pl.all().str.len_bytes().cast(pl.Int64))).to_series()
    start = 0
    for length in (sizes.cum_sum() // limits.LINE_BYTES).rle().struct["len"]:
        yield cells.slice(start, length)
        start += length
