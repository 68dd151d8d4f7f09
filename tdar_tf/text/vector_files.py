"""Reading a file of word vectors."""

import pickle
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.data import limits
from tdar_tf.data.counts import positions
from tdar_tf.data.streams import DAMAGE, open_bytes
from tdar_tf.data.tokens import fold
from tdar_tf.errors import InputError
from tdar_tf.text.pretrained import matrix_file

Vectors = tuple[list[str], NDArray[np.float32]]

_PICKLE_MARK = b"\x80"


def read_vectors(path: Path, wanted: pl.Series, limit: int) -> tuple[pl.Series, NDArray[np.float32]]:
    """The first `limit` of `wanted` that the file has. "Fender" serves for "fender" where that is missing."""
    try:
        with open_bytes(path) as file:
            start = file.read(2**16)
        keys, matrix = _read_keyed(path) if start.startswith(_PICKLE_MARK) else _read_word2vec(path, start)
        entries = pl.DataFrame({"key": pl.Series(keys, dtype=pl.String)}).with_row_index()
        entries = entries.with_columns(word=fold(entries["key"])).sort(pl.col("key") != pl.col("word"), "index")
        entries = entries.unique("word", keep="first", maintain_order=True)
        rows = entries["index"].gather(positions(wanted, entries["word"]))
        vectors = np.asarray(matrix[rows.drop_nulls().head(limit).to_numpy()], np.float32)
        if vectors.ndim != 2 or not vectors.shape[1] or not np.isfinite(vectors).all():
            raise ValueError("its vectors are not rows of finite numbers")
    except (*DAMAGE, ValueError, LookupError, TypeError, AttributeError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is no whole word2vec, GloVe or .kv file ({error!s:.200}).") from error
    return wanted.filter(rows.is_not_null()).head(limit), vectors


def _read_word2vec(path: Path, start: bytes) -> Vectors:
    """GloVe's format is word2vec's text format without the line of sizes."""
    first, _, rest = start.partition(b"\n")
    sizes = re.fullmatch(rb"(\d+) (\d+)\s*", first)
    if sizes:
        limits.check_size(int(sizes[1]) * int(sizes[2]), path.stat().st_size)
    is_text = not sizes or re.match(rb"\S+( [-+.\deE]+){%d}" % min(int(sizes[2]), 8), rest)
    count, width = (int(sizes[1]), int(sizes[2])) if sizes else (None, len(first.split()) - 1)
    if width < 1:
        raise ValueError("its first line holds neither sizes nor a vector")
    words, numbers = [], bytearray()
    with open_bytes(path) as file:
        if sizes:
            file.readline()
        for word, vector in islice((_text_rows if is_text else _binary_rows)(file, width), count):
            words.append(word.decode(errors="replace"))
            numbers += vector
    if count not in (None, len(words)):
        raise ValueError(f"it has {len(words)} of its {count} words")
    return words, np.frombuffer(numbers, "<f4").reshape(len(words), width)


def _text_rows(file: IO[bytes], width: int) -> Iterator[tuple[bytes, bytes]]:
    """Split from the right, since a few of GloVe's words hold a space."""
    for line in filter(None, map(bytes.rstrip, file)):
        word, *values = line.rsplit(b" ", width)
        yield word, np.array(values, "<f4").tobytes()


def _binary_rows(file: IO[bytes], width: int) -> Iterator[tuple[bytes, bytes]]:
    """A word, a space and its floats. Some writers end each row with a line break."""
    while word := b"".join(iter(lambda: file.read(1).strip(b" "), b"")):
        if len(vector := file.read(4 * width)) < 4 * width:
            return
        yield word.lstrip(b"\n"), vector


class _Inert:
    """Stands in for every class and function that a pickle names, and only keeps what it is given."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    """A .kv file is a pickle, which may name any function to call. Here nothing is imported or called."""

    def find_class(self, module: str, name: str) -> type:
        return type("Inert", (_Inert,), {})


def _read_keyed(path: Path) -> Vectors:
    with open_bytes(path) as file:
        saved = _InertUnpickler(file).load().state
    keys = [str(key) for key in saved["index_to_key"]]
    if "vectors" not in saved:
        return keys, np.load(matrix_file(path), mmap_mode="r")
    # The state of a pickled NumPy array, and of its dtype.
    _, shape, dtype, by_columns, content = saved["vectors"].state
    numbers = np.frombuffer(content, dtype.state[1] + dtype.arguments[0])
    return keys, numbers.reshape(shape, order="F" if by_columns else "C")
