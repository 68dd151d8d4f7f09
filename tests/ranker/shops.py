"""Small generated shops, and the ranker fitted to them without a whole run."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import tensorflow as tf

from tdar_tf.cache import Workspace
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.evaluation.metrics import ranking_metrics
from tdar_tf.presets import load_settings
from tdar_tf.ranker.examples import query_of
from tdar_tf.ranker.likes import Likes
from tdar_tf.recipes.fit import fit

START, DAY = 1_600_000_000, 86_400
TINY = Path(__file__).parents[1] / "tiny.yaml"


def frame(users, items, days=None, **columns):
    dates = {} if days is None else {"timestamp": START + DAY * np.asarray(days)}
    ids = {"user_id": [f"u{user:03}" for user in users], "item_id": [f"i{item:03}" for item in items]}
    return pl.DataFrame({**ids, **dates, **columns})


def titled(titles):
    return pl.DataFrame({"item_id": [f"i{item:03}" for item in range(len(titles))], "title": titles})


def domain(rows, items=None):
    return read_domain(rows, items=items)[0]


class Shop(NamedTuple):
    fitted: Any
    split: Any
    settings: Any

    @classmethod
    def fit(cls, rows, items=None, source=None, extensions=None, config=TINY, **changes):
        """A `__` in a keyword stands for the dot in a setting's name."""
        changes = {name.replace("__", "."): value for name, value in changes.items()}
        settings = load_settings(config, {"ranker.encoder": "none", **changes})
        split = split_domain(domain(rows, items), repeats=settings.repeats)
        with tempfile.TemporaryDirectory() as work:
            fitted = fit(settings, split.train, split.validation, source, Workspace(Path(work)), extensions)
        return cls(fitted, split, settings)

    def recommender(self):
        return self.fitted.recommender(self.split.train, self.settings)

    def scores(self, scorer=None):
        """Users by items, for the whole catalogue."""
        likes = Likes.of(self.split.train, self.fitted.words, self.fitted.choices["dated"])
        users, items = likes.shape
        query = query_of(np.arange(users, dtype=np.int32), likes.histories, self.settings.repeats)
        return (scorer or self.fitted.scorer).score(query, tf.tile(tf.range(items)[None], [users, 1])).numpy()

    def ndcg(self, scores):
        """At 10 on the test rows, for scores of users by items, or of items alone."""
        wanted = self.split.test.liked().toarray() > 0
        known = (self.split.train.seen() + self.split.validation.seen()).toarray() > 0
        lists = np.argsort(-np.where(known & ~np.array(self.settings.repeats), -np.inf, scores), axis=1)[:, :10]
        asked = wanted.any(axis=1)
        hits = np.take_along_axis(wanted, lists, 1)[asked]
        return ranking_metrics(hits, wanted[asked].sum(axis=1), (10,))["ndcg@10"].mean()
