"""Items by their words: which words tell items apart, and which items read alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.data.counts import column_factors
from tdar_tf.data.domain import Domain
from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import (
    Dense,
    Sparse,
    centred,
    top_of_product,
    top_per_row,
    unit_rows,
    with_data,
)
from tdar_tf.ranker.ridge import Ids, products

TOPICS, NEIGHBOURS = 96, 48
# A word links only the items that stress it most, which bounds the cost of common words.
HOLDERS = 256


@dataclass(frozen=True, eq=False)
class Wording:
    """Unit rows of weighted words, one an item, with each word's `weights`, and perhaps the encoder's vectors."""

    items: Sparse
    weights: Dense
    encoded: Dense | None = None

    @classmethod
    def of(cls, counts: Sparse, max_words: int, burst: Dense | None = None, encoded: Dense | None = None) -> Wording:
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        rarity = np.log((2 + np.count_nonzero(np.diff(counts.indptr))) / (1 + holders), dtype=np.float32)
        weights = rarity if burst is None else rarity**0.3 * burst**0.7
        weighted = with_data(counts, (1 + np.log(counts.data)) * weights[counts.indices])
        # A word that stands in one text alone links it to no other, so it is the first to go.
        merit = weighted.data * np.where(counts.sum(axis=0) > 1, 1, 0.1)[counts.indices]
        # SciPy sorts a matrix in place when it needs to, so unsorted sums would depend on what had read it before.
        items = unit_rows(top_per_row(weighted, max_words, merit)).sorted_indices()
        return cls(items, weights, None if encoded is None else centred(encoded))

    @cached_property
    def word_topics(self) -> Dense:
        return column_factors(self.items, TOPICS)[0]

    @cached_property
    def topics(self) -> Dense:
        return unit_rows(self.items @ self.word_topics)

    @cached_property
    def meaning(self) -> Dense:
        """The main axes of the encoder's vectors."""
        assert self.encoded is not None
        return unit_rows(self.encoded @ column_factors(self.encoded, TOPICS, skip=0)[0])

    @cached_property
    def places(self) -> Dense:
        return self.topics if self.encoded is None else np.hstack([self.topics, self.meaning]) * np.float32(0.5**0.5)

    def kernel(self, rows: Ids, columns: Ids) -> Dense:
        """How alike these items read. It is sharper than a cosine: one close match says more than many loose ones."""
        cosines = products(self.items, rows, columns)
        if self.encoded is not None:
            cosines = (cosines + products(self.encoded, rows, columns)) / 2
        return cosines * (0.3 + 0.7 * cosines)

    @cached_property
    def neighbours(self) -> Sparse:
        return top_of_product(self.items, top_per_row(self.items.T.tocsr(), HOLDERS), NEIGHBOURS)


def wording_of(likes: Likes, context: Context) -> Wording:
    """All that is written about each item. Without reviews it is the same in every fold."""
    return likes.once(_with_reviews, context) if context.has_reviews else context.once(of_titles)


def all_words(likes: Likes, context: Context) -> Sparse:
    """Items by words: in how many of their reviews, and how often in their titles and descriptions."""
    return likes.item_bags + context.item_words


def item_texts(domain: Domain) -> pl.Series:
    """What the encoder reads."""
    return (domain.titles + " " + domain.descriptions).str.strip_chars()


def of_titles(context: Context) -> Wording:
    return Wording.of(context.item_words, context.max_words, encoded=context.encoded)


def _with_reviews(likes: Likes, context: Context) -> Wording:
    bursts = burst(likes.words, likes.item_bags, likes.items)
    return Wording.of(likes.once(all_words, context), context.max_words, bursts, context.encoded)


def burst(reviews: Sparse, bags: Sparse, owners: NDArray[np.int32]) -> Dense:
    """The log of how much oftener than by chance two reviews of one item both have the word, as its name does."""
    lengths, uses = np.diff(reviews.indptr).astype(np.float32), reviews.sum(axis=0)
    weights = np.maximum(np.bincount(owners, minlength=bags.shape[0]), 1).astype(np.float32) ** -0.5
    seen = weights @ with_data(bags, bags.data * (bags.data - 1))
    others = np.bincount(owners, lengths, bags.shape[0])[owners] - lengths
    expected = (weights[owners] * others).astype(np.float32) @ reviews * uses / max(lengths.sum(), 1)
    # A rare word's own counts say little, so it leans on the words that are about as rare.
    band = np.log2(np.maximum(uses, 1)).astype(int)
    usual = ((np.bincount(band, seen) + 1) / (np.bincount(band, expected) + 0.01))[band]
    return np.log(np.maximum((seen + 1) / (expected + 1 / usual), 1.02), dtype=np.float32)
