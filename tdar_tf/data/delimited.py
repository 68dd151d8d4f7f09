"""CSV and TSV, streamed: by polars while the file is regular, and from there on row by row."""

import codecs
import csv
import io
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.data import limits
from tdar_tf.data.columns import Layout
from tdar_tf.data.frames import filled_in, is_filled, unread_hash
from tdar_tf.data.header import HEADER_SEARCH, find_header, header_rank
from tdar_tf.data.ids import shape
from tdar_tf.data.streams import BYTE_ORDER_MARK, lines_of, open_bytes
from tdar_tf.errors import InputError

DELIMITERS = ("::", ",", ";", "\t", "|")

_QUOTE, _RETURN, _NEWLINE = b'"\r\n'

Row = tuple[list[str], int, int]
"""One row of a `Block`."""


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    last_line: int


class Block(NamedTuple):
    """Rows as wide as the header, the line where each starts, and how many cells it had."""

    cells: pl.DataFrame
    lines: pl.Series
    widths: pl.Series


def delimited_batches(path: Path, start: str, layout: Layout, encoding: str) -> Iterator[pl.DataFrame]:
    """`start` is the beginning of the file's text."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    header = _find_header(start, layout)
    places: dict[str, int] = {}
    for cells, lines, widths in _blocks(path, header, encoding):
        places = places or layout.find(header.names, filled_in(cells))
        _check_swallowed_rows(cells, lines, header, [places[role] for role in layout.required])
        # Exports that were joined end to end repeat their header.
        is_header = pl.all_horizontal(
            pl.nth(place).str.strip_prefix(BYTE_ORDER_MARK).eq_missing(header.names[place]) for place in places.values()
        )
        yield cells.select(
            *(pl.nth(place).alias(role) for role, place in places.items()),
            line=lines,
            unread=unread_hash(cells, places),
            is_short=widths <= max(place for place, name in enumerate(header.names) if name or not place),
        ).filter(is_filled(cells) & ~cells.select(is_header).to_series())
    if not places:
        layout.find(header.names, lambda _: 1)


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    if delimiter == "::":  # MovieLens's files, which have no quoting.
        return (line.rstrip("\r\n").split(delimiter) for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_header(start: str, layout: Layout) -> Header:
    """With the delimiter that gives the most known names; failing that, the one that gives most rows several cells."""
    tops = {delimiter: _top_rows(start, delimiter) for delimiter in DELIMITERS}

    def rank(delimiter: str) -> tuple[tuple[int, bool], int]:
        rows = tops[delimiter].values()
        widths = [len(row) for row in rows if len(row) > 1]
        return max((header_rank(row, layout) for row in rows), default=(0, False)), max(
            map(widths.count, widths), default=0
        )

    delimiter = max(DELIMITERS, key=rank)
    names, first = find_header(list(tops[delimiter].values()) or [[""]], layout, delimiter)
    return Header(names, delimiter, [0, *tops[delimiter], 0][first])


def _top_rows(start: str, delimiter: str) -> dict[int, list[str]]:
    """The first rows that are not empty, by the line where each ends."""
    text, rows = io.StringIO(start, newline=""), {}
    for row in islice(filter(any, _split(text, delimiter)), HEADER_SEARCH):
        rows[len(io.StringIO(start[: text.tell()], newline="").readlines())] = row
    return rows


def _check_swallowed_rows(cells: pl.DataFrame, lines: pl.Series, header: Header, ids: list[int]) -> None:
    """Two stray quotes, as in `"Best` and `12"`, make one valid cell of all the rows between them."""
    spanning = cells.with_columns(line=lines).filter((lines.shift(-1) - lines > 1).fill_null(True))
    spanning = spanning.filter(pl.any_horizontal(pl.col(pl.String).str.contains_any(["\n", "\r"])))
    if spanning.is_empty():
        return
    text = pl.concat_str(pl.col(pl.String).fill_null(""), separator=header.delimiter)
    pieces = spanning.with_columns(piece=text.str.extract_all(r"[^\r\n]+")).explode("piece")
    parts = pl.col("piece").str.split(header.delimiter)
    is_row = pl.all_horizontal(
        parts.list.len() >= len(header.names),
        *(shape(parts.list.get(place, null_on_oob=True)) == shape(pl.nth(place)) for place in ids),
    )
    rows = pieces.select("line", is_row=is_row.fill_null(False)).group_by("line").agg(pl.col("is_row").all(), pl.len())
    for line in rows.filter("is_row", pl.col("len") > 1)["line"].sort():
        raise _stray_quote(line)


def _blocks(path: Path, header: Header, encoding: str) -> Iterator[Block]:
    with open_bytes(path) as file:
        is_plain = codecs.lookup(encoding).name == "utf-8" and len(header.delimiter) == 1
        done = (yield from _regular_blocks(file, header)) if is_plain else 0
        with io.TextIOWrapper(file, encoding, newline="") as text:
            lines = (line.removeprefix(BYTE_ORDER_MARK) for line in lines_of(text))
            rows = _rows(islice(lines, max(0, header.last_line - done), None), header, max(done, header.last_line) + 1)
            while batch := _next_batch(rows):
                cells, starts, widths = zip(*batch, strict=True)
                schema = {str(place): pl.String for place in range(len(header.names))}
                yield Block(
                    pl.DataFrame(cells, schema, orient="row"), pl.Series(starts, dtype=pl.UInt32), pl.Series(widths)
                )


def _regular_blocks(file: IO[bytes], header: Header) -> Generator[Block, None, int]:
    """Stops with the file at the first block that is not plainly regular. Returns the number of lines read."""
    top = b"".join(file.readline(limits.LINE_BYTES) for _ in range(header.last_line))
    if top.count(b"\r") != top.count(b"\r\n"):
        return file.seek(0)
    if not top and file.read(3) != BYTE_ORDER_MARK.encode():
        file.seek(0)
    names = header.delimiter.join(map(str, range(len(header.names)))).encode() + b"\n"
    done, rest = header.last_line, b""
    while more := file.read(limits.LINE_BYTES):
        is_last = len(more) < limits.LINE_BYTES
        block = b"".join([names, rest, more, b"\n" * is_last])
        end, last_lines, widths = _whole_rows(block, header)
        cells = None if len(widths) < 2 or (is_last and end < len(block)) else _parse(block[:end], header)
        if cells is None or len(cells) != len(widths) - 1:
            rest += more
            break
        yield Block(cells, pl.Series(done + last_lines[:-1], dtype=pl.UInt32), pl.Series(widths[1:]))
        done, rest = done + int(last_lines[-1]) - 1, block[end:]
    file.seek(file.tell() - len(rest))
    return done


def _whole_rows(block: bytes, header: Header) -> tuple[int, NDArray[np.intp], NDArray[np.intp]]:
    """The bytes of the block's whole rows, and each one's last line and cells; none if quotes or ends are irregular."""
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
    if not regular:
        return 0, ends[:0], ends[:0]
    delimiters = np.flatnonzero(data == ord(header.delimiter))
    bare = delimiters[np.searchsorted(quotes, delimiters) % 2 == 0]
    return int(newlines[ends[-1]]) + 1, ends + 1, np.diff(np.searchsorted(bare, newlines[ends]), prepend=0) + 1


def _parse(rows: bytes, header: Header) -> pl.DataFrame | None:
    try:
        return pl.read_csv(rows, separator=header.delimiter, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None


def _rows(lines: Iterator[str], header: Header, line: int) -> Iterator[Row]:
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

    for cells in _split(take(), header.delimiter):
        if len(taken) > 1:
            _check_quotes(taken, header, line)
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"Line {line} has {len(cells)} cells, but the header has {width}. "
                f"Put quotes around text that holds {header.delimiter!r}."
            )
        if cells:
            yield (cells + [""] * width)[:width], line, len(cells)
        line += len(taken)
        taken.clear()


def _check_quotes(lines: list[str], header: Header, line: int) -> None:
    """A stray quote does no harm within a line, but across lines it would swallow rows."""
    try:
        next(_split(lines, header.delimiter, strict=True))
    except csv.Error as error:
        raise _stray_quote(line) from error


def _stray_quote(line: int) -> InputError:
    return InputError(
        f"The row at line {line} has a quote that is not closed properly, and swallows the rows after it. "
        "Put quotes around the whole cell, and double those inside it."
    )


def _next_batch(rows: Iterator[Row]) -> list[Row]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        if (size := size + sum(map(len, row[0])) + 8 * len(row[0])) > limits.LINE_BYTES:
            break
    return batch
