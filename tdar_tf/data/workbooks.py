"""xlsx workbooks."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tdar_tf.data import limits
from tdar_tf.data.columns import Layout
from tdar_tf.data.frames import filled_in, is_filled, text_batches
from tdar_tf.data.header import HEADER_SEARCH, find_header
from tdar_tf.errors import InputError

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')


def workbook_batches(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    """Every visible sheet with the best header, so that a cover sheet is skipped and a second page is not."""
    import fastexcel

    _check_workbook_size(path)
    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names]
        tables = [sheet.to_polars() for sheet in sheets if sheet.visible == "visible" and sheet.height]
    except fastexcel.FastExcelError as error:
        raise InputError("It is no readable xlsx workbook. Save it again.") from error
    headed = [_below_header(table, layout) for table in tables if is_filled(table).any()]
    usable = [sheet for sheet in headed if layout.score(sheet[0]) >= len(layout.required)]
    for names, table, lines in usable or headed[:1]:
        yield from text_batches(table, layout.find(names, filled_in(table)), lines)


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


def _below_header(table: pl.DataFrame, layout: Layout) -> tuple[list[str], pl.DataFrame, pl.Series]:
    """The names, the rows below them that are not empty, and those rows' numbers in the sheet."""
    filled = is_filled(table).arg_true()
    names, first = find_header([[cell or "" for cell in row] for row in table[filled[:HEADER_SEARCH]].rows()], layout)
    return names, table[filled[first:]], filled[first:] + 1
