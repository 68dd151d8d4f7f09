"""Gzipped downloads, cached. One that is cut short or damaged, then or later, is never used."""

import gzip
import logging
import os
import zlib
from pathlib import Path

import pooch
from filelock import FileLock

from tdar_tf.data.files import cache_folder, file_digest
from tdar_tf.errors import InputError

AMAZON_URL = "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles"

logger = logging.getLogger(__name__)


def amazon_reviews(category: str) -> Path:
    """The 5-core reviews of a category of Amazon 2014."""
    return download(os.environ.get("TDAR_AMAZON_URL", AMAZON_URL), f"reviews_{category}_5.json.gz")


def download(base_url: str, name: str) -> Path:
    """The cached copy of `base_url/name`. Its digest is recorded only after gzip's own checksum has held."""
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
