"""Reading a file of word vectors."""

import pickle
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.data import limits
from tdar_tf.data.counts import positions
from tdar_tf.data.streams import is_gzip, open_bytes
from tdar_tf.data.tokens import fold
from tdar_tf.errors import InputError
from tdar_tf.text.pretrained import matrix_file

Vectors = tuple[list[str], NDArray[np.float32]]

_PICKLE_MARK = b"\x80"
_ARRAY_PARTS = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    *((f"numpy.{core}.multiarray", name) for core in ("core", "_core") for name in ("_reconstruct", "scalar")),
    *((f"numpy.{core}.numeric", "_frombuffer") for core in ("core", "_core")),
}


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
    except (OSError, EOFError, ValueError, LookupError, TypeError, zlib.error, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is no whole word2vec, GloVe or .kv file ({error!s:.200}).") from error
    return wanted.filter(rows.is_not_null()).head(limit), vectors


def _read_word2vec(path: Path, start: bytes) -> Vectors:
    """GloVe's format is word2vec's text format without the line of sizes."""
    from gensim.models import KeyedVectors

    first, _, rest = start.partition(b"\n")
    sizes = re.fullmatch(rb"(\d+) (\d+)\s*", first)
    if sizes:
        limits.check_size(int(sizes[1]) * int(sizes[2]), path.stat().st_size)
    is_text = not sizes or re.match(rb"\S+( [-+.\deE]+){%d}" % min(int(sizes[2]), 8), rest)
    if is_gzip(path) != (path.suffix == ".gz"):
        raise ValueError("its name must end in .gz if, and only if, it is gzipped")
    loaded = KeyedVectors.load_word2vec_format(
        str(path.absolute()), binary=not is_text, no_header=not sizes, unicode_errors="replace"
    )
    return loaded.index_to_key, loaded.vectors


class _Attributes:
    """Stands in for gensim's classes, of which only the attributes are needed."""


class _ArraysOnly(pickle.Unpickler):
    """A .kv file is a pickle, which may name any function to call. This one builds arrays and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("gensim.models.keyedvectors", "KeyedVectors"):
            return type("KeyedVectors", (_Attributes,), {})
        if (module, name) not in _ARRAY_PARTS:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}; save it with save_word2vec_format instead")
        return super().find_class(module, name)


def _read_keyed(path: Path) -> Vectors:
    with open_bytes(path) as file:
        saved = vars(_ArraysOnly(file).load())
    matrix = saved["vectors"] if "vectors" in saved else np.load(matrix_file(path), mmap_mode="r")
    return [str(key) for key in saved["index_to_key"]], matrix
