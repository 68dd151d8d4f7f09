"""Who has what: everything that the Recommender needs besides a scorer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.data.domain import Domain


@dataclass(frozen=True)
class Catalogue:
    """Ids, titles and histories. It holds no review text.

    Attributes:
        user_ids, item_ids: sorted strings; a position is the integer id.
        titles: one string an item, empty where none was given.
        words: the vocabulary, in id order.
        pairs: `user`, `item` and `liked`, by user and then by each pair's latest row, newest first.
    """

    user_ids: pl.Series
    item_ids: pl.Series
    titles: pl.Series
    words: pl.Series
    pairs: pl.DataFrame

    @classmethod
    def from_domain(cls, domain: Domain, words: Sequence[str] | pl.Series = ()) -> "Catalogue":
        latest = domain.reviews.group_by("pair").agg(pl.col("time").max()).sort("pair")["time"]
        pairs = newest_first(domain.pairs.with_columns(latest))
        vocabulary = pl.Series(values=words, dtype=pl.String)
        return cls(domain.user_ids, domain.item_ids, domain.titles, vocabulary, pairs.select("user", "item", "liked"))

    @property
    def popularity(self) -> NDArray[np.float32]:
        """How many users liked each item."""
        liked = self.pairs.filter("liked")["item"].to_numpy()
        return np.bincount(liked, minlength=len(self.item_ids)).astype(np.float32)

    def liked(self) -> sparse.csr_array:
        """Ones, users by items, for the liked pairs."""
        return self._matrix(self.pairs.filter("liked"))

    def seen(self) -> sparse.csr_array:
        """Ones, users by items, for all pairs."""
        return self._matrix(self.pairs)

    def _matrix(self, pairs: pl.DataFrame) -> sparse.csr_array:
        places = pairs["user"].to_numpy(), pairs["item"].to_numpy()
        return sparse.csr_array((np.ones(len(pairs), np.float32), places), (len(self.user_ids), len(self.item_ids)))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"id": self.user_ids}).write_parquet(folder / "users.parquet")
        pl.DataFrame({"id": self.item_ids, "title": self.titles}).write_parquet(folder / "items.parquet")
        pl.DataFrame({"word": self.words}).write_parquet(folder / "words.parquet")
        self.pairs.write_parquet(folder / "histories.parquet")

    @classmethod
    def load(cls, folder: Path) -> "Catalogue":
        users, items, words, pairs = (
            pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in ("users", "items", "words", "histories")
        )
        return cls(users["id"], items["id"], items["title"], words["word"], pairs)


def newest_first(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each user's pairs in the order in which a capped history keeps them."""
    return pairs.sort("user", "time", "item", descending=[False, True, False], nulls_last=True)
