"""Twins: the source's items that read like the target's. Ids are never compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import optimize, special

from tdar_tf.data.counts import recolumn
from tdar_tf.ranker.matrices import (
    Dense,
    Sparse,
    diagonal,
    entries,
    entry_rows,
    top_of_product,
    top_per_row,
    unit_rows,
    with_data,
)
from tdar_tf.ranker.source import MAX_WORDS, Source, words_of

# An item's candidates share one of its heaviest words, and are among those that stress that word most.
CANDIDATES, SEEKING_WORDS, HOLDERS = 10, 32, 300
SURE = 0.5


class Matches(NamedTuple):
    """For each item, the source's nearest `items` `[items, CANDIDATES]` and the log `odds` that each is the same."""

    items: NDArray[np.int32]
    odds: Dense


@dataclass(frozen=True, eq=False)
class Loan:
    """A source as one target sees it.

    Attributes:
        words: the target's vocabulary.
        by_title: the matches, if both domains have titles. Otherwise they depend on the reviews that a fold may see.
        twinned: the share of the items that have a sure twin.
    """

    source: Source
    words: pl.Series
    by_title: Matches | None
    twinned: float = 0.0

    @classmethod
    def of(cls, source: Source, words: pl.Series, titles: pl.Series, counts: Sparse, likes: Dense) -> Loan:
        """`counts` is items by `words`, and `likes` each item's number of them."""
        loan = cls(source, words, None)
        if (titles != "").any() and source.titles.nnz:
            loan = replace(loan, by_title=_calibrated(match_titles(titles, source), loan.popularity, likes))
        return replace(loan, twinned=float(np.mean(loan.twins(counts).max(axis=1).toarray() > SURE)))

    @cached_property
    def popularity(self) -> Dense:
        return self.source.likes.sum(axis=0)

    def read(self, counts: Sparse) -> Sparse:
        """Counts by the target's words as rows like those of `source.texts`."""
        counts = recolumn(counts, self.words, self.source.words)
        weighted = with_data(counts, (1 + np.log(counts.data)) * self.source.word_weights[counts.indices])
        return unit_rows(top_per_row(weighted, MAX_WORDS))

    def twins(self, counts: Sparse) -> Sparse:
        """Confidences, the target's items by the source's."""
        items, odds = self.by_title or match_words(self.read(counts), self.source.texts, self.popularity)
        confidence = special.expit(odds)
        rows, places = np.nonzero(confidence > 0.05)
        return entries(rows, items[rows, places], confidence[rows, places], (len(items), len(self.popularity)))


def match_words(ours: Sparse, theirs: Sparse, popularity: Dense) -> Matches:
    """By all its words, an item is never very near its twin, so the candidates compete with each other and with none.

    The weights are those of a logistic regression on film reviews whose true twins are known.
    """
    items, cosines, squares = _nearest(ours, theirs)
    closest, appeal = np.zeros(len(popularity), np.float32), np.log(popularity + 0.5)
    np.maximum.at(closest, items.ravel(), cosines.ravel())
    lead = np.log((cosines + 1e-3) / (cosines[:, 1:].mean(axis=1, keepdims=True) + 0.02))
    unrivalled = np.log((cosines + 1e-3) / (closest[items] + 1e-3))
    # Two short texts may share one rare word by chance, but hardly several. Two long ones always do.
    shared_words = np.log((cosines**2 + 1e-9) / (squares + 1e-9))
    likely = appeal[items] - np.average(appeal, weights=popularity)
    lengths = np.diff(ours.indptr)
    long = np.log((lengths[:, None] + 1) / 50)
    evidence = (4.3 + 0.4 * long) * lead + (1.9 - 0.9 * long) * shared_words + 2.4 * unrivalled + 0.75 * likely - 4.2
    chances = np.exp(evidence + _overlap(special.logsumexp(evidence, axis=1), lengths))
    rivals = 1 + np.maximum(chances.sum(axis=1, keepdims=True) - chances, 0)
    return Matches(items, np.log(chances / rivals).astype(np.float32))


def _overlap(evidence: NDArray[np.float64], lengths: NDArray[np.integer]) -> float:
    """The log odds that an item has a twin at all, by EM on the items with the most words, whose evidence is clear."""
    clear, odds = evidence[lengths >= np.quantile(lengths, 0.8)], 0.0
    for _ in range(20):
        odds = float(special.logit((special.expit(clear + odds).sum() + 1) / (len(clear) + 2)))
    # Those items are the better known, and so a little likelier to have one.
    return float(np.clip(odds - 0.5, -4, 3))


def match_titles(titles: pl.Series, source: Source) -> Matches:
    """By words that are rare in both domains, in any order. A sequel has a word more, so it is near but not sure."""
    ours, words = words_of(titles)
    both = pl.concat([words, source.title_words]).unique().sort()
    sides = recolumn(ours, words, both), recolumn(source.titles, source.title_words, both)
    holders, sizes = np.stack([side.sum(axis=0) for side in sides]), np.array([[side.shape[0]] for side in sides])
    rarity = np.log((2 + sizes) / (1 + holders)).min(axis=0)
    # A word that one side uses far more than the other, such as "Xbox", is that side's way of writing titles.
    expected = (holders / sizes)[::-1] * sizes
    weights = diagonal(rarity * np.minimum(1.5 * (holders + 3) / (expected + 0.01), 1).min(axis=0))
    items, cosines, _ = _nearest(*(unit_rows(side @ weights) for side in sides))
    return Matches(items, 16 * (cosines - 0.84) - 24 * (cosines[:, :1] - cosines))


def _nearest(ours: Sparse, theirs: Sparse) -> tuple[NDArray[np.int32], Dense, Dense]:
    """The candidates, best first, with their cosines and the sums of the squares of those cosines' terms.

    The cost follows the number of our rows. An empty place has item 0 and a cosine of 0.
    """
    seeking = top_per_row(ours, SEEKING_WORDS)
    sought = np.bincount(seeking.indices, minlength=ours.shape[1]) > 0
    holders = top_per_row((diagonal(sought) @ theirs.T).tocsr(), HOLDERS)
    found = top_of_product(seeking, holders, CANDIDATES, diagonal=True)
    rows = entry_rows(found)
    parts = np.array_split(np.arange(found.nnz), 1 + found.nnz // 20_000)
    terms = (ours[rows[some]] * theirs[found.indices[some]] for some in parts)
    exact, squared = np.hstack([[each.sum(axis=1), each.power(2).sum(axis=1)] for each in terms])
    order, places = np.lexsort((-exact, rows)), np.arange(found.nnz) - found.indptr[rows]
    items, cosines, squares = (np.zeros((ours.shape[0], CANDIDATES), kind) for kind in (np.int32, "f4", "f4"))
    for table, values in ((items, found.indices), (cosines, exact), (squares, squared)):
        table[rows, places] = values[order]
    return items, cosines, squares


def _calibrated(matches: Matches, source_popularity: Dense, likes: Dense) -> Matches:
    """Learns which titles to trust: a true twin's popularity predicts the item's likes, and a false one's does not.

    The likes are a mixture of two geometric laws. Where popularity does not carry over, the prior stands.
    """
    odds, twin = matches.odds[:, 0].astype(np.float64), np.log1p(source_popularity[matches.items[:, 0]])
    twin = twin - twin.mean()

    def surprise(values: NDArray[np.float64]) -> float:
        slope, offset, carried, level = values
        sure = slope * odds + offset
        rates = level + carried * twin, level + special.logsumexp(carried * twin) - np.log(len(twin))
        chances = [likes * rate - (likes + 1) * np.logaddexp(0, rate) for rate in rates]
        mixed = np.logaddexp(special.log_expit(sure) + chances[0], special.log_expit(-sure) + chances[1])
        return float(-mixed.sum() + ((slope - 1) / 0.1) ** 2 / 2 + (offset / 0.4) ** 2 / 2 + carried**2)

    start, bounds = [1, 0, 0.3, np.log(likes.mean() + 1e-6)], [(0.7, 2), (-2, 2), (0, 1.5), (-20, 20)]
    slope, offset, *_ = optimize.minimize(surprise, start, bounds=bounds).x
    return Matches(matches.items, float(slope) * matches.odds + float(offset))
