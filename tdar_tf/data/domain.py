"""One catalogue's interactions and words, in integer ids."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse


@dataclass(frozen=True)
class Domain:
    """Everything is sorted, so the order of a file's rows changes nothing. No raw text is held.

    Attributes:
        user_ids, item_ids: sorted strings; a position is the integer id. `item_ids` includes unreviewed items.
        titles: one string an item, empty where none was given.
        pairs: one row a distinct pair, sorted: `user` and `item` (Int32), `liked` (Boolean), `time` (Int64
            seconds, or null) and `split` ("train", "validation", "test", or null).
        reviews: one row a review: `pair` (Int32 row of `pairs`) and `time`.
        review_words: counts, reviews by terms.
        item_words: counts in titles and descriptions, items by terms.
        terms: the sorted words that occur in `review_words` or `item_words`.
    """

    user_ids: pl.Series
    item_ids: pl.Series
    titles: pl.Series
    pairs: pl.DataFrame
    reviews: pl.DataFrame
    review_words: sparse.csr_array
    item_words: sparse.csr_array
    terms: pl.Series

    def keep(self, mask: NDArray[np.bool_]) -> "Domain":
        """The same users and items with only these pairs, their reviews, and the terms that remain."""
        raise NotImplementedError

    def pair_words(self) -> sparse.csr_array:
        """Counts, pairs by terms."""
        raise NotImplementedError

    def liked(self) -> sparse.csr_array:
        """Ones, users by items, for the liked pairs."""
        raise NotImplementedError

    def seen(self) -> sparse.csr_array:
        """Ones, users by items, for all pairs."""
        raise NotImplementedError

    def fingerprint(self) -> str:
        """A digest of the content."""
        raise NotImplementedError
