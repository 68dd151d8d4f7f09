"""JSON lines and JSON arrays, streamed."""

import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from tdar_tf.data import limits
from tdar_tf.data.columns import Layout
from tdar_tf.data.frames import cell_text, filled_in
from tdar_tf.data.streams import BYTE_ORDER_MARK, open_text
from tdar_tf.errors import InputError

# A comment or a fence above the records must not make them pass for CSV.
JSON_START = re.compile(r"""\s*((#|//|```).*\n\s*)?(\{\s*["'}]|\[\s*[{\]])""")

Record = dict[str, Any]

_BETWEEN = re.compile(rf"[\s,\[\]{BYTE_ORDER_MARK}]*")
# Numbers stay text, so that a long id keeps every digit.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=lambda number: number.removesuffix(".0"), parse_constant=lambda _: None, strict=False
)


def record_batches(path: Path, layout: Layout, encoding: str) -> Iterator[pl.DataFrame]:
    with open_text(path, encoding) as text:
        for records, lines in _read_records(text):
            if records:
                yield _cells(records, layout).with_columns(line=pl.Series(lines, dtype=pl.UInt32))


def _cells(records: list[Record], layout: Layout) -> pl.DataFrame:
    # Keys are optional, so each batch is asked afresh.
    names = list({str(name): None for record in records for name in record})
    places = layout.find(names, lambda place: filled_in(_column(records, names[place]).to_frame())(0))
    others = sorted(name for place, name in enumerate(names) if place not in places.values() and not layout.is_of_items)
    unread = [hash(str([record[name] for name in others if name in record])) % 2**64 for record in records]
    cells = {role: _column(records, names[place]) for role, place in places.items()}
    return pl.DataFrame({**cells, "unread": pl.Series(unread, dtype=pl.UInt64)})


def _column(records: list[Record], name: str) -> pl.Series:
    # Encoding mends the half of a surrogate pair that JSON allows and UTF-8 does not.
    cells = (cell_text(record.get(name)) for record in records)
    return pl.Series([(cell or "").encode(errors="replace") for cell in cells], dtype=pl.Binary).cast(pl.String)


def _read_records(text: IO[str]) -> Iterator[tuple[list[Record], list[int]]]:
    """Objects one after another, with or without an array's brackets and commas, and the line where each starts."""
    rest, line, open_arrays = "", 1, 0
    while True:
        more = text.read(limits.LINE_BYTES)
        buffer, place, counted, records, lines = rest + more, 0, 0, [], []
        while True:
            between = _BETWEEN.match(buffer, place)[0]  # type: ignore[index]
            open_arrays += between.count("[") - between.count("]")
            place += len(between)
            line, counted = line + buffer.count("\n", counted, place), place
            if not (decoded := _decode(buffer, place)):
                break
            records.append(decoded[0])
            lines.append(line)
            place = decoded[1]
        yield records, lines
        rest = buffer[place:]
        if len(rest) > limits.LINE_BYTES or (rest and not more):
            raise InputError(
                f"Line {line} starts no whole JSON object within the limit of {limits.LINE_BYTES // 2**20} MiB: "
                f"{rest[:60]!r}. Mend it, or export the file again if it was cut short."
            )
        if not more and open_arrays:
            raise InputError("It ends before its array does. Export it again.")
        if not more:
            return


def _decode(buffer: str, place: int) -> tuple[Record, int] | None:
    """The object that starts at `place` and where it ends, if it is whole."""
    try:
        if buffer.startswith("{'", place):
            # Amazon's 2014 metadata has a Python literal a line. Reading a literal runs no code.
            line = buffer[place : place + limits.TEXT_CHARACTERS if (end := buffer.find("\n", place)) < 0 else end]
            record, end = ast.literal_eval(line[: limits.TEXT_CHARACTERS]), place + len(line)
        else:
            record, end = _DECODER.raw_decode(buffer, place)
    except ValueError, SyntaxError, TypeError, RecursionError:
        return None
    return (record, end) if isinstance(record, dict) else None
