"""xlsx workbooks."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tdar_tf.data import limits
from tdar_tf.data.columns import Layout
from tdar_tf.data.frames import HEADER_SEARCH, text_batches, without_empty_rows
from tdar_tf.errors import InputError

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')


def workbook_batches(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    """Every visible sheet with the best header, so that a cover sheet is skipped and a second page is not."""
    import fastexcel

    _check_workbook_size(path)
    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
        tables = [sheet.to_polars() for sheet in sheets if sheet.visible == "visible" and sheet.height]
    except fastexcel.FastExcelError as error:
        raise InputError("It is a zip archive, but no readable xlsx workbook. Unpack it, or save it again.") from error
    headed = [_below_header(table, layout) for table in tables]
    usable = [(names, table) for names, table in headed if layout.score(names) >= len(layout.required)]
    for names, table in usable or headed[:1]:
        yield from text_batches(without_empty_rows(table), layout.find(names))


def _check_workbook_size(path: Path) -> None:
    """A sheet is loaded as a full grid, so one far cell would cost as much memory as all the cells before it."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_size(unpacked, path.stat().st_size, limits.WORKBOOK_BYTES)
        for name in archive.namelist():
            width = height = 0
            with archive.open(name) as part:
                while block := part.read(limits.LINE_BYTES):
                    cells = _FILLED_CELL.findall(block)
                    width = max([width, *(_column_number(letters) for letters in {letters for letters, _ in cells})])
                    height = max([height, *(int(row) for _, row in cells)])
            if width * height > limits.SHEET_CELLS:
                raise InputError(
                    f"A sheet spans more than the limit of {limits.SHEET_CELLS:,} cells. "
                    "Clear stray cells far from the table, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _below_header(table: pl.DataFrame, layout: Layout) -> tuple[list[str], pl.DataFrame]:
    rows = [[cell or "" for cell in row] for row in table.head(HEADER_SEARCH).rows()]
    header = max(range(len(rows)), key=lambda row: (layout.score(rows[row]), sum(map(bool, rows[row])) > 1))
    return rows[header], table.slice(header + 1)
