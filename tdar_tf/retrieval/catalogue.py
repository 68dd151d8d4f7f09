"""Who has what: everything that the Recommender needs besides a scorer."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.data.domain import Domain
from tdar_tf.retrieval.recency import DAY, faded_likes, latest_pairs

NEW = "new"
NEW_DAYS = 30


@dataclass(frozen=True)
class Catalogue:
    """Ids, titles and histories. It holds no review text.

    Attributes:
        user_ids, item_ids: sorted strings; a position is the integer id.
        titles: one string an item, empty where none was given.
        words: the vocabulary, in id order.
        pairs: `user`, `item` and `liked`, by user and then by each pair's latest row, newest first. Its dates,
            `first_time` and `time`, are not in a format-1 run.
        attributes: one row an item and one column an attribute, or no columns.
        half_life: the days in which a like loses half its weight among the bestsellers, or None for all-time counts.
        literal_words: whether a word that is known as typed brings no other spelling, as in a format-1 run.
        held_out: further pairs, which the scorer never saw. They hide items and change no score.
    """

    user_ids: pl.Series
    item_ids: pl.Series
    titles: pl.Series
    words: pl.Series
    pairs: pl.DataFrame
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    half_life: float | None = None
    literal_words: bool = False
    held_out: tuple[pl.DataFrame, ...] = ()

    @classmethod
    def from_domain(
        cls, domain: Domain, words: Sequence[str] | pl.Series = (), half_life: float | None = None
    ) -> Catalogue:
        pairs, vocabulary = newest_first(latest_pairs(domain)), pl.Series(values=words, dtype=pl.String)
        return cls(domain.user_ids, domain.item_ids, domain.titles, vocabulary, pairs, domain.attributes, half_life)

    def hiding(self, *held_out: Domain) -> Catalogue:
        """The same catalogue, whose users also have the items of these later parts of its rows."""
        return replace(self, held_out=tuple(map(latest_pairs, held_out)))

    @property
    def popularity(self) -> NDArray[np.float32]:
        """How many users liked each item."""
        return faded_likes(self.pairs, "item", len(self.item_ids), None)

    @property
    def selling(self) -> NDArray[np.float32]:
        """How well each item sells now."""
        return faded_likes(self.pairs, "item", len(self.item_ids), self.half_life)

    def all_pairs(self) -> pl.DataFrame:
        """`pairs` and `held_out` by user and item, with `learned` set for the first. The latest part says `liked`."""
        parts = [self.pairs.with_columns(learned=True), *self.held_out]
        pairs = pl.concat(parts, how="diagonal_relaxed").sort("user", "item", maintain_order=True)
        if not self.held_out:
            return pairs
        learned = pl.col("learned").any().over("user", "item")
        return pairs.with_columns(learned).unique(["user", "item"], keep="last", maintain_order=True)

    def all_attributes(self) -> pl.DataFrame:
        """`attributes`, and `new` unless they have their own: "true" for an item never sold, or first sold lately."""
        if NEW in map(str.lower, self.attributes.columns):
            return self.attributes
        undated = pl.DataFrame(schema={"first_time": pl.Int64, "time": pl.Int64})
        pairs = pl.concat([self.pairs, *self.held_out, undated], how="diagonal_relaxed")
        end, first = pl.col("time").max(), pl.col("first_time")
        # In a young shop, not everything is new.
        lately = pl.min_horizontal(NEW_DAYS * DAY, (end - first.min()) / 4)
        is_new = np.ones(len(self.item_ids), bool)
        is_new[pairs.filter((first <= end - lately).fill_null(True))["item"].to_numpy()] = False
        return pl.DataFrame([*self.attributes, pl.Series(NEW, is_new).cast(pl.String)])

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
        if self.attributes.width:
            self.attributes.write_parquet(folder / "attributes.parquet")
        (folder / "rules.json").write_text(
            json.dumps({"half_life": self.half_life, "literal_words": self.literal_words})
        )

    @classmethod
    def load(cls, folder: Path) -> Catalogue:
        users, items, words, pairs = (
            pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in ("users", "items", "words", "histories")
        )
        attributes, rules = folder / "attributes.parquet", folder / "rules.json"
        added: dict[str, Any] = json.loads(rules.read_bytes()) if rules.exists() else {"literal_words": True}
        if attributes.exists():
            added["attributes"] = pl.read_parquet(attributes, glob=False)
        return cls(users["id"], items["id"], items["title"], words["word"], pairs, **added)


def newest_first(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each user's pairs in the order in which a capped history keeps them."""
    return pairs.sort("user", "time", "item", descending=[False, True, False], nulls_last=True)
