"""Any file or frame as batches of text cells, a column for each role. A file's content tells its format."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from tdar_tf.data import limits
from tdar_tf.data.columns import LIST_MARK, Layout
from tdar_tf.data.delimited import delimited_batches
from tdar_tf.data.files import Data, digest, file_digest, is_frame, resolve_files
from tdar_tf.data.frames import frame_batches, frame_digest, parquet_batches
from tdar_tf.data.ids import trimmed
from tdar_tf.data.records import JSON_START, record_batches
from tdar_tf.data.streams import BYTE_ORDER_MARK, is_packed, open_bytes, open_text
from tdar_tf.data.workbooks import workbook_batches
from tdar_tf.errors import InputError

Batches = Iterator[pl.DataFrame]

_BINARY_FORMATS = {b"PAR1": parquet_batches, b"PK\x03\x04": workbook_batches}
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


def tables(data: Data, layout: Layout, encoding: str) -> Iterator[tuple[str, Batches]]:
    """Each table's name and batches. A batch has the roles that were found, its rows' `line` and `unread` hash."""
    if is_frame(data):
        yield "The frame", _checked(frame_batches(data, layout), layout)
    else:
        for path in resolve_files(data, layout.is_of_items):
            yield str(path), _checked(_file_batches(path, layout, encoding), layout)


def content_digest(data: Data | None, is_of_items: bool = False) -> str:
    """A digest of the files' bytes or the frame's cells, whatever their names or order. Nothing is parsed."""
    if data is None:
        return digest([])
    if is_frame(data):
        return frame_digest(data)
    return digest(sorted(file_digest(path).encode() for path in resolve_files(data, is_of_items)))


def _file_batches(path: Path, layout: Layout, encoding: str) -> Batches:
    with open_bytes(path) as file:
        magic, packed = file.read(4), is_packed(file)
    if magic == _OLD_WORKBOOK:
        raise InputError("It is an old or encrypted workbook. Save it as xlsx or CSV.")
    if magic in _BINARY_FORMATS:
        with TemporaryDirectory() as folder:
            yield from _BINARY_FORMATS[magic](_unpack(path, Path(folder)) if packed else path, layout)
        return
    with open_text(path, encoding) as text:
        start = text.read(2**16).removeprefix(BYTE_ORDER_MARK)
    if "\0" in start[:4]:
        raise UnicodeError("it starts with zero bytes")
    if JSON_START.match(start):
        yield from record_batches(path, layout, encoding)
    elif start.strip():
        yield from delimited_batches(path, start, layout, encoding)


def _unpack(path: Path, folder: Path) -> Path:
    with open_bytes(path) as packed, (folder / "table").open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    return folder / "table"


def _checked(batches: Batches, layout: Layout) -> Batches:
    rows = 0
    for batch in batches:
        if (rows := rows + len(batch)) > limits.ROWS:
            raise InputError(f"It has more than the limit of {limits.ROWS:,} rows.")
        cells = batch.with_columns(trimmed(pl.col(role)) for role in layout.required)
        for column in cells.select(pl.col(pl.String)):
            _check_cells(column, is_id=column.name in layout.required)
        if len(cells):
            yield cells


def _check_cells(column: pl.Series, is_id: bool) -> None:
    most = limits.ID_CHARACTERS if is_id else limits.TEXT_CHARACTERS
    suspects = column.filter(column.str.len_bytes() > most)
    if is_id:  # Each item of a list has the limit to itself.
        suspects = suspects.str.split(LIST_MARK).explode()
    for cell in suspects.filter(suspects.str.len_chars() > most):
        raise InputError(f"The {column.name} {cell[:40]!r}... is longer than the limit of {most:,} characters.")
    if is_id:
        for cell in column.filter(column.str.contains(r"[\r\n\x00]")):
            raise InputError(f"The {column.name} id {cell!r:.60} holds a line break or a zero byte. Remove it.")
        several = f"|{LIST_MARK}" if column.name == "user" else ""
        for cell in column.filter(column.str.contains(rf"""^\[?\{{["']{several}""")):
            raise InputError(
                f"The {column.name} id {cell!r:.60} is a record or a list. Give the id a column of its own."
            )
