"""What each word is worth: the statistics that attention weighs words by, and the word sets that it reads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tdar_tf.signals.matrices import Dense, Sparse, column_factors, diagonal, top_per_row, unit_rows, with_data
from tdar_tf.signals.rows import Rows

STATISTICS = ("rarity", "item burst", "user burst")
# Where attention starts: on words that recur in one item's reviews, as the words that name a product do.
FIRST_ATTENTION = np.array([0.0, 0.7, 0.0], np.float32)
TOPICS = 128


@dataclass(frozen=True)
class Wording:
    """The words of some rows.

    Attributes:
        keys: `[words, STATISTICS]`, in logarithms. They mean the same in every domain.
        users, items: damped counts of each one's most telling words.
    """

    keys: Dense
    users: Sparse
    items: Sparse

    @classmethod
    def of(cls, rows: Rows, max_words: int) -> "Wording":
        bags = rows.item_bags
        holders = np.bincount(bags.indices, minlength=bags.shape[1])
        rarity = np.log((2 + np.count_nonzero(np.diff(bags.indptr))) / (1 + holders))
        bursts = _burst(rows, rows.review_bags, rows.items), _burst(rows, rows.user_bags, rows.users)
        # A word that stands in one text alone links it to no other, so it is the first to go.
        linking = np.where(bags.sum(axis=0) > 1, 1, 0.1)
        merit = np.sqrt(rarity * bursts[0]) * linking

        def telling(counts: Sparse) -> Sparse:
            damped = with_data(counts, 1 + np.log(counts.data))
            return top_per_row(damped, max_words, damped.data * merit[damped.indices])

        keys = np.log(np.column_stack([rarity, *bursts]), dtype=np.float32)
        return cls(keys, telling(rows.user_bags), telling(bags))

    @property
    def sides(self) -> tuple[Sparse, Sparse]:
        return self.users, self.items

    @property
    def rarity(self) -> Dense:
        return np.exp(self.keys[:, 0])

    def attention(self, query: Dense) -> Dense:
        """Each word's weight before the softmax divides it by its row's total."""
        return np.exp(self.keys @ query)

    def topics(self, query: Dense, popularity: Dense) -> Dense:
        """`[words, TOPICS]`: what one use of a word adds to a text's topics, by an SVD of the items' words."""
        attention = diagonal(self.attention(query))
        return attention @ column_factors(diagonal(popularity**0.25) @ unit_rows(self.items @ attention), TOPICS)


def _burst(rows: Rows, bags: Sparse, owners: NDArray[np.int32]) -> Dense:
    """The log of how much oftener than by chance two reviews of one owner both have the word."""
    lengths = np.diff(rows.words.indptr).astype(np.float32)
    uses = rows.words.sum(axis=0)
    weights = np.maximum(np.bincount(owners, minlength=bags.shape[0]), 1).astype(np.float32) ** -0.5
    seen = weights @ with_data(bags, bags.data * (bags.data - 1))
    others = np.bincount(owners, lengths, bags.shape[0])[owners] - lengths
    expected = (weights[owners] * others).astype(np.float32) @ rows.words * uses / max(lengths.sum(), 1)
    # A rare word's own counts say little, so it leans on the words that are about as rare.
    band = np.log2(np.maximum(uses, 1)).astype(int)
    usual = ((np.bincount(band, seen) + 1) / (np.bincount(band, expected) + 0.01))[band]
    return np.log(np.maximum((seen + 1) / (expected + 1 / usual), 1.02), dtype=np.float32)
