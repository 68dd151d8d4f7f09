"""CSV and TSV, streamed."""

import codecs
import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from tdar_tf.data import limits
from tdar_tf.data.columns import Layout
from tdar_tf.data.frames import HEADER_SEARCH, without_empty_rows
from tdar_tf.data.streams import lines_of, open_bytes, open_text
from tdar_tf.errors import InputError

DELIMITERS = ",;\t|"
START_CHARACTERS = 2**16


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    last_line: int


def delimited_batches(path: Path, start: str, layout: Layout, encoding: str) -> Iterator[pl.DataFrame]:
    """`start` is the file's first `START_CHARACTERS`, less any byte order mark."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    header = _find_header(start, layout)
    places = layout.find(header.names)
    if len(start) < START_CHARACTERS - 1 and len(start.splitlines()) <= header.last_line:
        return
    spans_lines = False
    with open_bytes(path) as file:
        stream = _Watched(file, header.delimiter, encoding)
        try:
            for cells in _parse(stream, header, encoding):
                spans_lines = spans_lines or any(column.str.contains("[\r\n]").any() for column in cells)
                yield without_empty_rows(cells).select(pl.nth(place).alias(role) for role, place in places.items())
        except pa.ArrowInvalid:
            _check_strictly(path, header, encoding)
            raise
    if spans_lines and not stream.quotes_close():
        _check_strictly(path, header, encoding)


class _Watched(io.RawIOBase):
    """Passes a file on, checks its encoding, and notes whether every second quote ends a cell or doubles a quote.

    Where that holds, no stray quote has swallowed a row, and the slow, strict reading is not needed.
    """

    def __init__(self, file: IO[bytes], delimiter: str, encoding: str) -> None:
        self.file, self.endings = file, list(f'{delimiter}"\r\n'.encode())
        self.decoder = codecs.getincrementaldecoder(encoding)()
        self.last_byte, self.inside, self.regular = b"", 0, True

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        block = self.file.read(size)
        self.decoder.decode(block, final=not block)
        window = np.frombuffer(self.last_byte + block, np.uint8)
        quotes = np.flatnonzero(window[:-1] == ord('"'))
        self.regular &= bool(np.isin(window[quotes[1 - self.inside :: 2] + 1], self.endings).all())
        self.last_byte, self.inside = window[-1:].tobytes(), (self.inside + len(quotes)) % 2
        return block

    def quotes_close(self) -> bool:
        return self.regular and self.inside == (self.last_byte == b'"')


def _find_header(start: str, layout: Layout) -> Header:
    """The row and delimiter that give the most known names; failing that, the first row with several cells."""
    headers = []
    for delimiter in DELIMITERS:
        rows = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=True)
        headers += [Header(row, delimiter, rows.line_num) for row in islice(filter(any, rows), HEADER_SEARCH)]
    return max(headers, key=lambda row: (layout.score(row.names), len(row.names) > 1, -row.last_line, len(row.names)))


def _parse(stream: io.RawIOBase, header: Header, encoding: str) -> Iterator[pl.DataFrame]:
    schema = {str(place): pl.String for place in range(len(header.names))}
    uneven: list[list[str]] = []

    def even_out(row: arrow_csv.InvalidRow) -> str:
        """Spreadsheets leave out or add empty cells at a row's end."""
        cells = next(csv.reader([row.text], delimiter=header.delimiter, skipinitialspace=True))
        uneven.append((cells + [""] * len(schema))[: len(schema)])
        return "error" if _overflows(cells, header) else "skip"

    batches = arrow_csv.open_csv(
        stream,
        arrow_csv.ReadOptions(
            use_threads=False,
            block_size=limits.LINE_BYTES,
            skip_rows=header.last_line,
            column_names=list(schema),
            encoding=encoding,
        ),
        arrow_csv.ParseOptions(delimiter=header.delimiter, newlines_in_values=True, invalid_row_handler=even_out),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(schema, pa.string()), check_utf8=False),
    )
    for batch in batches:
        yield pl.DataFrame(batch)
        if uneven:
            yield pl.DataFrame([uneven.pop() for _ in range(len(uneven))], schema, orient="row")
    yield pl.DataFrame(uneven, schema, orient="row")


def _overflows(cells: list[str], header: Header) -> bool:
    return any(cell.strip() for cell in cells[len(header.names) :])


def _check_strictly(path: Path, header: Header, encoding: str) -> None:
    """Arrow is fast, but names no line, and lets a stray quote swallow the rows after it."""
    with open_text(path, encoding) as text:
        lines = islice(lines_of(text), header.last_line, None)
        rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        line = header.last_line + 1
        try:
            for cells in rows:
                if _overflows(cells, header):
                    raise InputError(
                        f"Line {line} has {len(cells)} cells, but the header has {len(header.names)}. "
                        f"Put quotes around text that holds {header.delimiter!r}."
                    )
                line = header.last_line + rows.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"The row at line {line} has a quote that is not closed properly ({error}). "
                "Put quotes around the whole cell, and double those inside it."
            ) from error
