"""The liked pairs that signals are drawn from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.data.counts import ones_at, recolumn, sum_rows
from tdar_tf.data.domain import Domain
from tdar_tf.retrieval.catalogue import newest_first
from tdar_tf.retrieval.contract import MAX_HISTORY
from tdar_tf.signals.matrices import Sparse, with_data


@dataclass(frozen=True)
class Rows:
    """Liked pairs, by user and then newest first.

    Attributes:
        times: when each pair began; all the same where time is to play no part.
        repeated: whether the pair has more than one row.
        words: ones, pairs by words.
        descriptions: counts, items by words, of what belongs to no liked pair: titles, descriptions, poor reviews.
    """

    user_count: int
    users: NDArray[np.int32]
    items: NDArray[np.int32]
    times: NDArray[np.int64]
    repeated: NDArray[np.bool_]
    words: Sparse
    descriptions: Sparse

    @classmethod
    def from_domain(cls, domain: Domain, words: pl.Series, dated: bool = False) -> "Rows":
        """With `dated`, a pair that has no date counts as the oldest."""
        counts = recolumn(domain.pair_words(), domain.terms, words)
        present = with_data(counts, counts.data > 0)
        pairs = newest_first(domain.pairs.with_row_index("pair"))
        liked, disliked = pairs.filter("liked"), pairs.filter(~pl.col("liked"))
        poor_reviews = sum_rows(present[disliked["pair"].to_numpy()], disliked["item"], domain.item_count)
        places = liked["pair"].to_numpy()
        return cls(
            domain.user_count,
            liked["user"].to_numpy(),
            liked["item"].to_numpy(),
            liked["time"].fill_null(strategy="min").fill_null(0).to_numpy() * dated,
            np.bincount(domain.reviews["pair"].to_numpy())[places] > 1,
            present[places],
            recolumn(domain.item_words, domain.terms, words) + poor_reviews,
        )

    def __len__(self) -> int:
        return len(self.users)

    @property
    def item_count(self) -> int:
        return self.descriptions.shape[0]

    def keep(self, mask: NDArray[np.bool_]) -> "Rows":
        by_pair = ("users", "items", "times", "repeated", "words")
        return replace(self, **{name: getattr(self, name)[mask] for name in by_pair})

    @cached_property
    def ages(self) -> NDArray[np.float64]:
        """For each pair, the share of all that came later. Unlike days, it means the same in every shop."""
        return 1 - np.searchsorted(np.sort(self.times), self.times, side="right") / max(len(self), 1)

    def histories(self, users: NDArray[np.int32]) -> NDArray[np.int32]:
        """`[users, MAX_HISTORY]`: the newest items, padded with -1."""
        places = np.searchsorted(self.users, users)[:, None] + np.arange(MAX_HISTORY)
        inside = places < np.searchsorted(self.users, users, side="right")[:, None]
        return np.append(self.items, np.int32(-1))[np.where(inside, places, -1)]

    @property
    def keys(self) -> NDArray[np.int64]:
        """One number a pair."""
        return self.users.astype(np.int64) * self.item_count + self.items

    @cached_property
    def liked(self) -> Sparse:
        """Ones, users by items."""
        return ones_at(self.users, self.items, (self.user_count, self.item_count))

    @cached_property
    def recent(self) -> Sparse:
        """`liked`, with the histories capped as the Recommender caps them."""
        kept = np.arange(len(self)) - np.searchsorted(self.users, self.users) < MAX_HISTORY
        return ones_at(self.users[kept], self.items[kept], self.liked.shape)

    @cached_property
    def user_bags(self) -> Sparse:
        """Users by words: in how many of their reviews."""
        return sum_rows(self.words, self.users, self.user_count)

    @cached_property
    def review_bags(self) -> Sparse:
        """Items by words: in how many of their reviews."""
        return sum_rows(self.words, self.items, self.item_count)

    @cached_property
    def item_bags(self) -> Sparse:
        return self.review_bags + self.descriptions
