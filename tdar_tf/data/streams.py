"""Opening a file, gzipped or not, and saying what is wrong with it."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast
from zipfile import BadZipFile

import pyarrow as pa
from isal import igzip, isal_zlib
from polars.exceptions import PanicException, PolarsError

from tdar_tf.data import limits
from tdar_tf.data.columns import option
from tdar_tf.errors import InputError

BYTE_ORDER_MARK = "\ufeff"
DAMAGE = (OSError, EOFError, zlib.error, isal_zlib.error, BadZipFile, pa.ArrowException, PolarsError, PanicException)
"""What the libraries raise on a broken file."""


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


class _Unpacking(igzip.IGzipFile):
    """Refuses to unpack to far more than its own size."""

    def read(self, size: int | None = -1) -> bytes:
        return self._checked(super().read(size))

    def read1(self, size: int = -1) -> bytes:
        return self._checked(super().read1(size))

    def _checked(self, block: bytes) -> bytes:
        limits.check_size(self.tell(), self.fileobj.tell())
        return block


def open_bytes(path: Path) -> IO[bytes]:
    limits.check_size(path.stat().st_size, path.stat().st_size)
    return cast(IO[bytes], _Unpacking(path)) if is_gzip(path) else path.open("rb")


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
