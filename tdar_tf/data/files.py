"""From the names that a user gives to files, local or downloaded. It loads fast, to report a missing one at once."""

import glob
import gzip
import hashlib
import logging
import os
import re
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tdar_tf.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

type Name = str | os.PathLike[str]
type Data = Name | Sequence[Name] | pl.DataFrame | pd.DataFrame
"""Files, globs or `amazon:CATEGORY` names, or a frame."""

AMAZON = "amazon:"
AMAZON_URL = "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles"

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("TDAR_CACHE") or user_cache_path("tdar-tf")).expanduser()


def is_frame(data: object) -> bool:
    return hasattr(type(data), "columns")


def check_files(data: Data | None) -> None:
    """Refuses a name that matches no file. Nothing is downloaded."""
    if data is not None and not is_frame(data):
        for name in _names(data):
            if not _amazon_category(name):
                _matches(name)


def resolve_files(data: Data, is_of_items: bool = False) -> list[Path]:
    """The distinct files behind the names, downloaded if need be."""
    check_files(data)
    paths: dict[Path, Path] = {}
    for name in _names(data):
        for path in [_amazon_file(category, is_of_items)] if (category := _amazon_category(name)) else _matches(name):
            paths.setdefault(path.resolve(), path)
    return list(paths.values())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(parts: Iterable[bytes | memoryview]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def existing_file(name: Name) -> Path:
    path = Path(name).expanduser()
    if path.is_dir():
        raise InputError(f"{name} is a folder. Name a file, or several with a pattern such as '{path / '*.csv'}'.")
    if not path.exists():
        raise InputError(f"There is no file {name}.")
    if not path.is_file():
        raise InputError(f"{name} is a pipe or a device, which cannot be read twice. Save it to a file first.")
    if not os.access(path, os.R_OK):
        raise InputError(f"You have no permission to read {name}.")
    return path


def _names(data: Data) -> list[str]:
    names: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError(f"Expected a file name, a list of them, or a pandas or polars frame; got {data!r:.80}.")
    return [os.fspath(name) for name in names]


def _matches(name: str) -> list[Path]:
    path = Path(name).expanduser()
    if path.exists() or not glob.has_magic(name):
        return [existing_file(name)]
    found = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    files = [existing_file(match) for match in found if not Path(match).is_dir()]
    if not files:
        raise InputError(f"No file matches {name}.")
    return files


def _amazon_category(name: str) -> str | None:
    if not name.startswith(AMAZON):
        return None
    if not re.fullmatch(r"[A-Za-z0-9_]+", category := name.removeprefix(AMAZON)):
        raise InputError(f"{name} names no Amazon category. Write it like amazon:Movies_and_TV.")
    return category


def _amazon_file(category: str, is_of_items: bool) -> Path:
    """The 5-core reviews of a category of Amazon 2014, or its items' metadata."""
    name = f"meta_{category}.json.gz" if is_of_items else f"reviews_{category}_5.json.gz"
    return download(os.environ.get("TDAR_AMAZON_URL", AMAZON_URL), name)


def download(base_url: str, name: str) -> Path:
    """The cached copy of the gzipped `base_url/name`. Its digest is recorded only after gzip's checksum has held."""
    from filelock import FileLock

    url = f"{base_url.rstrip('/')}/{name}"
    path = cache_folder() / "downloads" / Path(name).name
    record = path.with_suffix(".sha256")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not (path.exists() and record.exists() and record.read_bytes() == file_digest(path).encode()):
            logger.info("Downloading %s", url)
            _fetch(url, path)
            record.write_text(file_digest(path))
    return path


def _fetch(url: str, path: Path) -> None:
    import pooch

    try:
        pooch.HTTPDownloader(timeout=60, chunk_size=2**20)(url, path, None)
        with gzip.open(path) as file:
            if not sum(map(len, iter(lambda: file.read(2**20), b""))):
                raise EOFError("it is empty")
    except (OSError, EOFError, zlib.error) as error:
        path.unlink(missing_ok=True)
        raise InputError(
            f"Could not download {url} ({error}). Check the name and the connection, or give a local file."
        ) from error
