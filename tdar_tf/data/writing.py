"""Results for programs and spreadsheets, and lists of ids."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from tdar_tf.data.files import Name, existing_file
from tdar_tf.data.streams import lines_of, open_text, reading
from tdar_tf.errors import InputError

Frames = Iterable[pl.DataFrame]

SHEET_ROWS = 1_048_575

# What a spreadsheet would compute. A sign before a plain name, as in Yelp's "-0iIx_9", calls nothing.
_FORMULA = r"^'*\s*(?:=|[-+@].*[^\w. \-])"

logger = logging.getLogger(__name__)


def check_output(path: Name) -> None:
    """Refuses what `write_frame` would, before the long work."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell the format of {path}. End its name in one of {', '.join(_WRITERS)}.")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}. Name a file in a folder that exists and that you may write to.")


def write_frame(frames: pl.DataFrame | Frames, path: Name) -> None:
    """Writes a frame, or at least one in turn, in the format of the suffix. The file appears whole or not at all."""
    check_output(path)
    path = Path(path).expanduser()
    with TemporaryDirectory(prefix=f".{path.name[:100]}.", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        _WRITERS[path.suffix.lower()]([frames] if isinstance(frames, pl.DataFrame) else frames, draft)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def read_ids(name: Name) -> list[str]:
    """One id a line. Blank lines are skipped."""
    path = existing_file(name)
    with reading(path), open_text(path, "utf-8-sig") as text:
        try:
            return [id_ for line in lines_of(text) if (id_ := line.strip())]
        except UnicodeError as error:
            raise InputError("It is not UTF-8 text. Save it as UTF-8, with one id a line.") from error


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """A list or a vector goes into one cell, with spaces between its parts."""
    nested = [name for name, dtype in frame.schema.items() if dtype.is_nested()]
    return frame.with_columns(pl.col(nested).cast(pl.List(pl.String)).list.join(" "))


def _write_csv(frames: Frames, path: Path) -> None:
    with path.open("wb") as file:
        for frame in _without_formulas(map(_flat, frames)):
            file.write(frame.write_csv(include_header=not file.tell()).encode())


def _without_formulas(frames: Frames) -> Iterator[pl.DataFrame]:
    """CSV cannot mark a cell as text, so a formula gets the apostrophe that spreadsheets use for that."""
    text, warned = pl.col(pl.String), False
    for frame in frames:
        safe = frame.with_columns(text.str.replace(f"(?s)({_FORMULA})", "'${1}"))
        if not warned and (warned := not safe.equals(frame)):
            logger.warning(
                "Some ids or titles look like spreadsheet formulas, so the CSV has an apostrophe before them. "
                "Write .parquet, .jsonl or .xlsx to keep them as they are."
            )
        yield safe


def _write_json_lines(frames: Frames, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(frame.write_ndjson().encode() for frame in frames)


def _write_parquet(frames: Frames, path: Path) -> None:
    import pyarrow.parquet as pq

    tables = (frame.to_arrow() for frame in frames)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_workbook(frames: Frames, path: Path) -> None:
    import xlsxwriter

    frame = pl.concat(map(_flat, frames))
    if len(frame) > SHEET_ROWS:
        raise InputError(f"A sheet holds {SHEET_ROWS:,} rows, and there are {len(frame):,}. Write .csv or .parquet.")
    with path.open("wb") as file, xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for place, row in enumerate([frame.columns, *frame.rows()]):
            sheet.write_row(place, 0, row)


_WRITERS: dict[str, Callable[[Frames, Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".xlsx": _write_workbook,
}
