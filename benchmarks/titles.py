"""The work that titles bring: the sentence encoder, and finding twins in a source."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import polars as pl

from benchmarks import shops
from benchmarks.table import Row, best_time, timed
from tdar_tf.data.generated import generate_items
from tdar_tf.presets import load_settings
from tdar_tf.ranker.matching import match_titles
from tdar_tf.ranker.source import words_of
from tdar_tf.text.encoder import find_encoder

ENCODED, OURS, THEIRS = 4000, 100_000, 1_000_000


def rows(data: Path | None) -> Iterator[Row]:
    yield from encoding(data)
    ours, (titles, words) = shops.products(OURS, seed=1)["title"], words_of(shops.products(THEIRS)["title"])
    source: Any = SimpleNamespace(titles=titles, title_words=words)
    work = f"match {OURS:,} titles with a source's {THEIRS:,}"
    yield Row(work, timed(lambda: match_titles(ours, source)), None, None, "s", None)


def encoding(data: Path | None) -> Iterator[Row]:
    """Nothing, if the encoder can be neither found nor downloaded."""
    if (encoder := find_encoder(load_settings().ranker.encoder)) is None:
        return
    items = generate_items(ENCODED) if data is None else pl.read_csv(data / "steam.items.csv.gz")
    titles = items["title"].drop_nulls().unique().sort().head(ENCODED)
    with tempfile.TemporaryDirectory() as os.environ["TDAR_CACHE"]:
        first, again = timed(lambda: encoder.encode(titles)), best_time(lambda: encoder.encode(titles))
    yield Row(f"encode {len(titles):,} titles, at {len(titles) / first:,.0f} a second", first, None, None, "s", None)
    yield Row("the same titles again, from the cache", again, None, None, "s", None)
