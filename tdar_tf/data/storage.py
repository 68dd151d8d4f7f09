"""A Domain as a folder of Parquet and NumPy files, none of which can run code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from tdar_tf.data.domain import NO_VIEWS, Domain, no_texts
from tdar_tf.data.streams import DAMAGE
from tdar_tf.errors import InputError

_SERIES = ("user_ids", "item_ids", "titles", "terms")
_FRAMES = ("pairs", "reviews")
_OPTIONAL = ("descriptions", "attributes", "views")
_COUNTS = ("review_words", "item_words")


def save_domain(domain: Domain, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*_SERIES, *_FRAMES):
        pl.DataFrame(getattr(domain, name)).write_parquet(folder / f"{name}.parquet")
    optional = domain.optional_tables()
    for name in _OPTIONAL:
        if name in optional:
            optional[name].write_parquet(folder / f"{name}.parquet")
        else:
            (folder / f"{name}.parquet").unlink(missing_ok=True)
    for name in _COUNTS:
        sparse.save_npz(folder / f"{name}.npz", getattr(domain, name), compressed=False)
    np.save(folder / "sequences.npy", domain.sequences)
    (folder / "fingerprint").write_text(domain.fingerprint())


def load_domain(folder: Path) -> Domain:
    with refusing_damage(folder):
        names = *_SERIES, *_FRAMES, *(name for name in _OPTIONAL if (folder / f"{name}.parquet").exists())
        stored = {name: read_stored(folder / f"{name}.parquet") for name in names}
        undescribed = no_texts("description", len(stored["item_ids"])).to_frame()
        tables = {"descriptions": undescribed, "attributes": pl.DataFrame(), "views": NO_VIEWS, **stored}
        domain = Domain(
            **{name: tables[name].to_series() for name in (*_SERIES, "descriptions")},  # type: ignore[arg-type]
            **{name: tables[name] for name in (*_FRAMES, "attributes", "views")},  # type: ignore[arg-type]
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
