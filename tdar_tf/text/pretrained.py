"""Word vectors made elsewhere: a word2vec, GloVe or .kv file, or a name from gensim's collection."""

import os
from pathlib import Path

from tdar_tf.data.files import download, existing_file, file_digest
from tdar_tf.errors import InputError

LEARNED = "learned"
GENSIM_URL = "https://github.com/RaRe-Technologies/gensim-data/releases/download"
GENSIM_NAMES = (
    "word2vec-google-news-300",
    "fasttext-wiki-news-subwords-300",
    *(f"glove-wiki-gigaword-{size}" for size in (50, 100, 200, 300)),
    *(f"glove-twitter-{size}" for size in (25, 50, 100, 200)),
)


def check_vectors(name: str) -> None:
    """Refuses a name that stands for no vectors. Nothing is downloaded."""
    if name not in (LEARNED, *GENSIM_NAMES) and not Path(name).expanduser().is_file():
        raise InputError(f"The vectors {name!r} are no file, and none of: {', '.join((LEARNED, *GENSIM_NAMES))}.")


def vectors_digest(name: str) -> str:
    """What identifies these vectors in a cache key."""
    check_vectors(name)
    if name in (LEARNED, *GENSIM_NAMES):
        return name
    path = existing_file(name)
    return " ".join(file_digest(part) for part in (path, matrix_file(path)) if part.exists())


def vectors_file(name: str) -> Path:
    """The local file. gensim's own downloader is not used, because it fetches Python code and runs it."""
    check_vectors(name)
    if name not in GENSIM_NAMES:
        return existing_file(name)

    return download(os.environ.get("TDAR_GENSIM_URL", GENSIM_URL), f"{name}/{name}.gz")


def matrix_file(path: Path) -> Path:
    """Where gensim puts the matrix of a large .kv file."""
    return path.with_name(f"{path.name}.vectors.npy")
