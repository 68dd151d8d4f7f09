"""Opening a file, packed or not, and saying what is wrong with it."""

import bz2
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from isal import igzip, isal_zlib
from polars.exceptions import PanicException, PolarsError

from tdar_tf.data import limits
from tdar_tf.data.columns import option
from tdar_tf.errors import InputError

BYTE_ORDER_MARK = "\ufeff"
DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    isal_zlib.error,
    BadZipFile,
    pa.ArrowException,
    PolarsError,
    PanicException,
)
"""What the libraries raise on a broken file."""

_PACKINGS = {rb"\x1f\x8b": igzip.open, rb"BZh\d1AY&SY": bz2.open, rb"\xfd7zXZ": lzma.open}
_NO_TABLE = re.compile(r"/$|(^|/)(\.|__MACOSX/|readme|licen[cs]e)", re.IGNORECASE)


class _Unpacking(io.RawIOBase):
    """Refuses to unpack to far more than what was read of the `packed` file."""

    def __init__(self, unpacked: Any, packed: IO[bytes], opened: ExitStack) -> None:
        self.unpacked, self.packed, self.opened = unpacked, packed, opened

    def readinto(self, buffer: Any) -> int:
        size = self.unpacked.readinto(buffer)
        limits.check_size(self.unpacked.tell(), self.packed.tell())
        return size

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self.unpacked.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self.opened.close()
        super().close()


def open_bytes(path: Path) -> IO[bytes]:
    """The file, or the one table that it holds in gzip, bz2, xz or zip."""
    limits.check_size(path.stat().st_size, path.stat().st_size)
    with ExitStack() as opened:
        packed = opened.enter_context(path.open("rb"))
        magic = packed.peek(10)
        openers: list[Any] = [opener for start, opener in _PACKINGS.items() if re.match(start, magic)]
        unpacked = openers[0](packed) if openers else _zipped_table(packed) if magic.startswith(b"PK\x03\x04") else None
        if unpacked is None:
            return path.open("rb")
        return io.BufferedReader(_Unpacking(opened.enter_context(unpacked), packed, opened.pop_all()))


def is_packed(file: IO[bytes]) -> bool:
    return isinstance(getattr(file, "raw", None), _Unpacking)


def _zipped_table(packed: IO[bytes]) -> IO[bytes] | None:
    """None for a workbook, which is a zip archive too."""
    archive = ZipFile(packed)
    if "[Content_Types].xml" in archive.namelist():
        return None
    names = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
    if len(names) != 1:
        raise InputError(
            f"It is a zip archive of {len(names)} files, {names[:10]!s:.300}. Unpack it, and name the table."
        )
    try:
        return archive.open(names[0])
    except RuntimeError as error:
        raise InputError(f"It cannot be unpacked ({error}). Unpack it, and name the table.") from error


def open_text(path: Path, encoding: str) -> IO[str]:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"{encoding!r} is no encoding. Give {option('encoding')} one such as cp1252.") from None
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def lines_of(text: IO[str]) -> Iterator[str]:
    while line := text.readline(limits.LINE_BYTES + 1):
        if len(line) > limits.LINE_BYTES:
            raise limits.long_line()
        yield line


@contextmanager
def reading(name: object, encoding: str = "utf-8") -> Iterator[None]:
    """Turns what goes wrong in reading into an InputError that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding.upper()} text ({error}). Save it as UTF-8, or name its encoding with "
            f"{option('encoding')}, such as cp1252 or utf-16."
        ) from error
    except DAMAGE as error:
        raise InputError(f"{name} is damaged or cut short ({error!s:.200}). Copy or export it again.") from error
