"""What the source teaches about words: their topics, and how popular the things that they describe are."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse.linalg import lsqr

from tdar_tf.data.counts import positions
from tdar_tf.signals.matrices import Dense, diagonal, unit_rows
from tdar_tf.signals.rows import Rows
from tdar_tf.signals.wording import TOPICS, Wording

_RIDGE = 5.0


@dataclass(frozen=True)
class SourceWords:
    """For each word: its `topics` `[words, D]`, and its `rarity` and `appeal` `[words]`.

    A review's words, weighted by rarity to unit length and multiplied by appeal, predict its item's log popularity.
    """

    topics: Dense
    rarity: Dense
    appeal: Dense

    @classmethod
    def learn(cls, rows: Rows, attention: Dense, max_words: int) -> "SourceWords":
        wording, popularity = Wording.of(rows, max_words), rows.liked.sum(axis=0)
        rarity = np.log((1 + len(rows)) / (1 + rows.words.sum(axis=0)), dtype=np.float32)
        wanted = np.log(popularity[rows.items])
        reviews = unit_rows(rows.words @ diagonal(rarity))
        appeal = lsqr(reviews, wanted - wanted.mean(), damp=_RIDGE**0.5, iter_lim=20)[0]
        return cls(wording.topics(attention, popularity), rarity, appeal.astype(np.float32))

    @classmethod
    def nothing(cls, word_count: int) -> "SourceWords":
        zeros = np.zeros(word_count, np.float32)
        return cls(np.zeros((word_count, TOPICS), np.float32), zeros, zeros)

    def appeal_of(self, rows: Rows) -> Dense:
        """Each item's mean prediction, drawn to 0 where it has few reviews."""
        written = np.diff(rows.words.indptr) > 0
        predicted = (unit_rows(rows.words @ diagonal(self.rarity)) @ self.appeal)[written]
        items = rows.items[written]
        totals = np.bincount(items, predicted - predicted.sum() / max(len(items), 1), rows.item_count)
        return (totals / (2 + np.bincount(items, minlength=rows.item_count))).astype(np.float32)

    def save(self, folder: Path, words: pl.Series) -> None:
        pl.DataFrame({"word": words, **vars(self)}).write_parquet(folder / "words.parquet")

    @classmethod
    def load(cls, folder: Path, words: pl.Series) -> "SourceWords":
        """By another domain's `words`, with zeros for those that the source lacks."""
        frame = pl.read_parquet(folder / "words.parquet", glob=False)
        places = positions(words, frame["word"]).fill_null(len(frame)).to_numpy()
        columns = [column.to_numpy() for column in frame.drop("word")]
        return cls(*(np.concatenate([column, np.zeros_like(column[:1])])[places] for column in columns))
