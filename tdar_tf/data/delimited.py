"""CSV and TSV, streamed: by polars while the file is regular, and from there on row by row."""

import codecs
import csv
import io
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from tdar_tf.data import limits
from tdar_tf.data.columns import Layout
from tdar_tf.data.frames import HEADER_SEARCH, without_empty_rows
from tdar_tf.data.streams import BYTE_ORDER_MARK, lines_of, open_bytes
from tdar_tf.errors import InputError

DELIMITERS = ",;\t|"

_QUOTE, _RETURN, _NEWLINE = b'"\r\n'


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    last_line: int


def delimited_batches(path: Path, start: str, layout: Layout, encoding: str) -> Iterator[pl.DataFrame]:
    """`start` is the beginning of the file's text."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    header = _find_header(start, layout)
    places = layout.find(header.names)
    roles = {role: pl.nth(place) for role, place in places.items()}
    # Exports that were joined end to end repeat their header.
    is_header = pl.all_horizontal(
        pl.nth(place).str.strip_prefix(BYTE_ORDER_MARK).eq_missing(header.names[place]) for place in places.values()
    )
    for cells in _cells(path, header, encoding):
        yield without_empty_rows(cells).remove(is_header).select(**roles)


def _find_header(start: str, layout: Layout) -> Header:
    """The row and delimiter that give the most known names; failing that, the first row with several cells."""
    headers = []
    for delimiter in DELIMITERS:
        rows = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=True)
        headers += [Header(row, delimiter, rows.line_num) for row in islice(filter(any, rows), HEADER_SEARCH)]
    return max(headers, key=lambda row: (layout.score(row.names), len(row.names) > 1, -row.last_line, len(row.names)))


def _cells(path: Path, header: Header, encoding: str) -> Iterator[pl.DataFrame]:
    with open_bytes(path) as file:
        done = (yield from _regular_blocks(file, header)) if codecs.lookup(encoding).name == "utf-8" else 0
        with io.TextIOWrapper(file, encoding, newline="") as text:
            lines = islice(lines_of(text), max(0, header.last_line - done), None)
            rows = _rows(lines, header, max(done, header.last_line) + 1)
            while batch := _next_batch(rows):
                yield pl.DataFrame(batch, {str(place): pl.String for place in range(len(header.names))}, orient="row")


def _regular_blocks(file: IO[bytes], header: Header) -> Generator[pl.DataFrame, None, int]:
    """Stops with the file at the first block that is not plainly regular. Returns the number of lines read."""
    top = b"".join(file.readline(limits.LINE_BYTES) for _ in range(header.last_line))
    if top.count(b"\r") != top.count(b"\r\n"):
        return file.seek(0)
    names = header.delimiter.join(map(str, range(len(header.names)))).encode() + b"\n"
    done, rest = header.last_line, b""
    while more := file.read(limits.LINE_BYTES):
        is_last = len(more) < limits.LINE_BYTES
        block = b"".join([names, rest, more, b"\n" * is_last])
        end, lines = _whole_rows(block, header)
        if lines < 2 or (is_last and end < len(block)) or (cells := _parse(block[:end], header)) is None:
            rest += more
            break
        done, rest = done + lines - 1, block[end:]
        yield cells
    file.seek(file.tell() - len(rest))
    return done


def _whole_rows(block: bytes, header: Header) -> tuple[int, int]:
    """The bytes and lines up to the block's last whole row, or zeros if quotes or line ends are irregular."""
    data = np.frombuffer(block, np.uint8, block.rfind(b"\n") + 1)
    marks = np.flatnonzero((data == _QUOTE) | (data <= _RETURN))
    quotes, returns, newlines = (marks[data[marks] == mark] for mark in (_QUOTE, _RETURN, _NEWLINE))
    beside_quotes = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
    bare_returns = returns[np.searchsorted(quotes, returns) % 2 == 0]
    ends = np.flatnonzero(np.searchsorted(quotes, newlines) % 2 == 0)
    regular = (
        np.isin(beside_quotes, [ord(header.delimiter), _QUOTE, _RETURN, _NEWLINE]).all()
        and (data[bare_returns + 1] == _NEWLINE).all()
        # Blank lines would each become a full row in memory.
        and len(ends) * len(header.names) <= 2 * len(data)
    )
    return (int(newlines[ends[-1]]) + 1, int(ends[-1]) + 1) if regular else (0, 0)


def _parse(rows: bytes, header: Header) -> pl.DataFrame | None:
    try:
        return pl.read_csv(rows, separator=header.delimiter, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None


def _rows(lines: Iterator[str], header: Header, line: int) -> Iterator[list[str]]:
    """Rows as wide as the header: spreadsheets leave out or add empty cells at a row's end."""
    width = len(header.names)
    taken: list[str] = []

    def take() -> Iterator[str]:
        size = 0
        for text in lines:
            if (size := len(text) + (size if taken else 0)) > limits.LINE_BYTES:
                raise limits.long_line()
            taken.append(text)
            yield text

    for cells in csv.reader(take(), delimiter=header.delimiter, skipinitialspace=True):
        if len(taken) > 1:
            _check_quotes(taken, header, line)
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"Line {line} has {len(cells)} cells, but the header has {width}. "
                f"Put quotes around text that holds {header.delimiter!r}."
            )
        line += len(taken)
        taken.clear()
        if cells:
            yield (cells + [""] * width)[:width]


def _check_quotes(lines: list[str], header: Header, line: int) -> None:
    """A stray quote does no harm within a line, but across lines it would swallow rows."""
    try:
        next(csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(
            f"The row at line {line} has a quote that is not closed properly. "
            "Put quotes around the whole cell, and double those inside it."
        ) from error


def _next_batch(rows: Iterator[list[str]]) -> list[list[str]]:
    batch, size = [], 0
    for cells in rows:
        batch.append(cells)
        if (size := size + sum(map(len, cells)) + 8 * len(cells)) > limits.LINE_BYTES:
            break
    return batch
