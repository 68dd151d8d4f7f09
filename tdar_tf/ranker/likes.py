"""The rows that a fold may see."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.data.counts import no_words, recolumn, sum_rows
from tdar_tf.data.domain import NO_VIEWS, Domain
from tdar_tf.ranker.matrices import Sparse, entries, entry_rows, with_data
from tdar_tf.ranker.signal import MAX_HISTORY

DAY = 86_400

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Likes:
    """One row a purchase or review, by user, item and time.

    Attributes:
        shape: the numbers of users and items.
        times: in seconds. They are all 0 where time is to play no part.
        liked: false for a poor review or a return, which still describes its item.
        words: ones, rows by words.
        views: `user`, `item` and `time` of what was only looked at.
    """

    shape: tuple[int, int]
    users: NDArray[np.int32]
    items: NDArray[np.int32]
    times: NDArray[np.int64]
    liked: Mask
    words: Sparse
    views: pl.DataFrame

    @classmethod
    def of(cls, domain: Domain, words: pl.Series, dated: bool = False) -> Likes:
        """A row with no date counts as the oldest."""
        rows, counts = domain.rows(), recolumn(domain.review_words, domain.terms, words)
        oldest = pl.col("time").fill_null(rows["time"].min() or 0) * dated
        liked = domain.pairs["liked"].gather(domain.reviews["pair"]) & rows["liked"].fill_null(True)
        columns = rows["user"], rows["item"], rows.select(oldest)["time"], liked
        users, items, times, flags = (column.to_numpy() for column in columns)
        present, views = with_data(counts, counts.data > 0), domain.views.with_columns(oldest)
        return cls((domain.user_count, domain.item_count), users, items, times, flags, present, views)

    @classmethod
    def from_matrix(cls, matrix: Sparse) -> Likes:
        """From ones, users by items, with each row's items in order."""
        times, liked = np.zeros(matrix.nnz, np.int64), np.ones(matrix.nnz, bool)
        return cls(matrix.shape, entry_rows(matrix), matrix.indices, times, liked, no_words(matrix.nnz), NO_VIEWS)

    def once[Result](self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """`function(self, *arguments)`, computed for the first group that asks."""
        results = self.__dict__.setdefault("_results", {})
        if (function, arguments) not in results:
            results[function, arguments] = function(self, *arguments)
        return results[function, arguments]

    def __len__(self) -> int:
        return len(self.users)

    def keep(self, rows: Mask, views: Mask | None = None) -> Likes:
        kept = {name: getattr(self, name)[rows] for name in ("users", "items", "times", "liked", "words")}
        return replace(self, **kept, views=self.views if views is None else self.views.filter(views))

    def undated(self) -> Likes:
        return replace(self, times=np.zeros_like(self.times), views=self.views.with_columns(time=pl.col("time") * 0))

    @cached_property
    def dated(self) -> bool:
        return len(self) > 0 and bool(self.times.min() < self.times.max())

    @cached_property
    def positive(self) -> Likes:
        """The liked rows alone."""
        return self if self.liked.all() else self.keep(self.liked)

    @cached_property
    def pairs(self) -> NDArray[np.int64]:
        """Each row's pair, numbered from 0."""
        return ((np.diff(self.users, prepend=-1) != 0) | (np.diff(self.items, prepend=-1) != 0)).cumsum() - 1

    @cached_property
    def ages(self) -> NDArray[np.float64]:
        """For each row, the share of all that came later. Unlike days, it means the same in every shop."""
        _, moments, counts = np.unique(self.times, return_inverse=True, return_counts=True)
        return 1 - counts.cumsum()[moments] / max(len(self), 1)

    @cached_property
    def orders(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.intp]]:
        """One user's rows of one day are an order. Each order's user and age in days, newest first, and each row's."""
        days = self.times // DAY
        keys, order_of = np.unique(self.users.astype(np.int64) << 32 | days.max() - days, return_inverse=True)
        return keys >> 32, keys % 2**32, order_of

    def total(self, values: NDArray[Any]) -> Sparse:
        """Users by items: the sum of one value for each row."""
        return entries(self.users, self.items, values, self.shape)

    def by_item(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.bincount(self.items, values, self.shape[1]).astype(np.float64)

    @cached_property
    def histories(self) -> Sparse:
        """Ones, users by items, for the liked pairs. Each row is newest first, and capped as a query is."""
        rows = self.positive
        last = np.flatnonzero(np.diff(rows.pairs, append=-1))
        if self.dated:
            last = last[np.lexsort((-rows.times[last], rows.users[last]))]
        counts = np.bincount(rows.users[last], minlength=self.shape[0])
        last = last[np.arange(len(last)) - np.repeat(counts.cumsum() - counts, counts) < MAX_HISTORY]
        starts = np.append(0, np.minimum(counts, MAX_HISTORY).cumsum()).astype(np.int32)
        return sparse.csr_array((np.ones(len(last), np.float32), rows.items[last], starts), shape=self.shape)

    @cached_property
    def matrix(self) -> Sparse:
        """`histories`, with each row's items in order."""
        return self.histories.sorted_indices()

    @cached_property
    def popularity(self) -> NDArray[np.float32]:
        """For each item, how many users liked it."""
        return np.bincount(self.matrix.indices, minlength=self.shape[1]).astype(np.float32)

    @cached_property
    def activity(self) -> NDArray[np.float32]:
        return np.diff(self.matrix.indptr).astype(np.float32)

    @cached_property
    def item_bags(self) -> Sparse:
        """Items by words: in how many of their reviews."""
        return sum_rows(self.words, self.items, self.shape[1])

    def review_mean(self, by_row: NDArray[Any], shrink: float = 1.0) -> NDArray[np.float64]:
        """For each item, how far its rows with text lie above the usual one."""
        written = np.diff(self.words.indptr) > 0
        unusual = (by_row - by_row[written].sum() / max(written.sum(), 1)) * written
        return self.by_item(unusual) / (self.by_item(written) + shrink)

    def fan_mean(self, by_user: NDArray[Any], shrink: float = 1.0) -> NDArray[np.float64]:
        """For each item, how far the users who liked it lie above the usual fan."""
        values = by_user[entry_rows(self.matrix)]
        values = values - values.sum() / max(len(values), 1)
        return np.bincount(self.matrix.indices, values, self.shape[1]) / (self.popularity + shrink)
