"""A Domain as a folder of Parquet and NumPy files, none of which can run code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from tdar_tf.data.domain import Domain
from tdar_tf.data.streams import DAMAGE
from tdar_tf.errors import InputError

_SERIES = ("user_ids", "item_ids", "titles", "terms")
_FRAMES = ("pairs", "reviews")
_COUNTS = ("review_words", "item_words")


def save_domain(domain: Domain, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*_SERIES, *_FRAMES):
        pl.DataFrame(getattr(domain, name)).write_parquet(folder / f"{name}.parquet")
    for name in _COUNTS:
        sparse.save_npz(folder / f"{name}.npz", getattr(domain, name), compressed=False)
    np.save(folder / "sequences.npy", domain.sequences)
    (folder / "fingerprint").write_text(domain.fingerprint())


def load_domain(folder: Path) -> Domain:
    with refusing_damage(folder):
        domain = Domain(
            **{name: read_stored(folder / f"{name}.parquet").to_series() for name in _SERIES},  # type: ignore[arg-type]
            **{name: read_stored(folder / f"{name}.parquet") for name in _FRAMES},  # type: ignore[arg-type]
            **{name: sparse.load_npz(folder / f"{name}.npz") for name in _COUNTS},
            sequences=np.load(folder / "sequences.npy"),
        )
        if domain.fingerprint() != (folder / "fingerprint").read_text():
            raise ValueError("its content has changed")
        return domain


def read_stored(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False)


@contextmanager
def refusing_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (*DAMAGE, ValueError, KeyError) as error:
        raise InputError(f"{folder} is damaged ({error}). Restore it from a copy, or train again.") from error
