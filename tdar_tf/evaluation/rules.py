"""The simple rules that a model must beat. They need no TensorFlow, and their cost follows the rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.data.counts import ones_at
from tdar_tf.data.domain import Domain
from tdar_tf.evaluation.evaluate import Evaluation, Question
from tdar_tf.evaluation.metrics import HEADLINE, HEADLINE_CUTOFF

BESTSELLERS, RECENT, FAVOURITES, NEIGHBOURS = "Bestsellers", "Recent bestsellers", "Own favourites", "Item neighbours"

TUNING_USERS = 2000
HALF_LIVES = (1, 3, 7, 30, 90, 365)
OWN_HALF_LIVES = (30, 180)
POPULARITY_POWERS = (0, 0.25, 0.5)
NEIGHBOURS_AN_ITEM = 100
ITEMS_A_USER = 200
# Added to a cosine's denominator, so that two items with one buyer between them are not the closest of all.
SHRINKAGE = 10
ENTRIES_AT_ONCE = 4_000_000
_DAY = 86_400
# Far below any real score, and well within a float64's precision.
_TIE_BREAK = 1e-8


class Rule(NamedTuple):
    """A rule with its settings. Bestsellers fill whatever a personal rule leaves of a list.

    Attributes:
        half_life, own_half_life: the days in which a sale loses half its weight, among all sales and among the
            user's own. With None it loses nothing.
        popularity_power: how much the neighbours lean to popular items.
    """

    name: str
    half_life: float | None = None
    own_half_life: float | None = None
    popularity_power: float = 0

    def settings(self) -> dict[str, float]:
        return {name: value for name, value in self._asdict().items() if value and name != "name"}


class Sales:
    """The rows that a model learned from, and the rules' lists from them.

    Args:
        rows: `user`, `item`, `time` and `liked` for each purchase, as `sales_rows` gives them.
        shape: the catalogue's users and items.
    """

    def __init__(self, rows: pl.DataFrame, shape: tuple[int, int], repeats: bool) -> None:
        self.rows, self.repeats = rows, repeats
        # The last row is empty, and answers for the user -1.
        self._shape = shape[0] + 1, shape[1]
        self._likes = rows.filter("liked")
        barred = rows.filter(~pl.col("liked")) if repeats else rows
        self._barred = ones_at(barred["user"], barred["item"], self._shape)
        self.liked = self._bought(None)[:-1].sign()
        self._buyers = np.bincount(self.liked.indices, minlength=shape[1])

    @property
    def dated(self) -> bool:
        return self._likes["time"].drop_nulls().n_unique() > 1

    def tuned(self, validation: Domain) -> list[Rule]:
        """Each rule that applies, with its best settings. The best on the validation rows comes first."""
        question = Question.of(self.liked, validation, cutoffs=[HEADLINE_CUTOFF], max_users=TUNING_USERS)
        best: dict[Rule, float] = {}

        def tune(rules: list[Rule]) -> None:
            scores = [self.answer(rule, question).metrics[HEADLINE] for rule in rules]
            best[rules[np.argmax(scores)]] = max(scores)

        tune([Rule(BESTSELLERS)])
        if self.dated:
            tune([Rule(RECENT, days) for days in HALF_LIVES])
        filler = max(best, key=best.__getitem__).half_life
        if self.repeats:
            tune([Rule(FAVOURITES, filler, days) for days in (None, *(OWN_HALF_LIVES if self.dated else ()))])
        tune([Rule(NEIGHBOURS, filler, popularity_power=power) for power in POPULARITY_POWERS])
        return sorted(best, key=best.__getitem__, reverse=True)

    def answer(self, rule: Rule, question: Question) -> Evaluation:
        users, length, item_count = question.users, max(question.cutoffs), self._shape[1]
        barred = self._barred[users] if question.hidden is None else self._barred[users] + question.hidden[users]
        order = self._bestsellers(rule.half_life)
        tie_break = _TIE_BREAK * (1 - np.argsort(order) / item_count)
        own, spread = self._personal(rule, users)
        # Enough bestsellers for a full list, even if all that a user is barred from is among them.
        fill = np.minimum(length + np.diff(barred.indptr), item_count)
        lists = np.empty((len(users), length), np.int32)
        for rows in _blocks(fill + np.diff(own.indptr) * NEIGHBOURS_AN_ITEM):
            ends = np.append(0, fill[rows].cumsum())
            filler = order[np.arange(ends[-1]) - np.repeat(ends[:-1], fill[rows])]
            scores = own[rows] if spread is None else own[rows] @ spread
            scores = scores + sparse.csr_array((np.full(ends[-1], _TIE_BREAK), filler, ends), scores.shape)
            scores = scores - scores * (barred[rows] > 0)
            scores.data += tie_break[scores.indices]
            lists[rows] = _largest(scores, length)[0]
        return question.mark(lists)

    def _personal(self, rule: Rule, users: NDArray[np.integer]) -> tuple[sparse.csr_array, sparse.csr_array | None]:
        """The users' weights on items, and the items that each of those passes its weight on to."""
        if rule.name == FAVOURITES:
            return self._bought(rule.own_half_life)[users], None
        if rule.name == NEIGHBOURS:
            spread = self._neighbours.copy()
            spread.data *= self._buyers[spread.indices] ** rule.popularity_power
            return self._histories[users], spread
        return sparse.csr_array((len(users), self._shape[1])), None

    def _weights(self, half_life: float | None) -> NDArray[np.float64]:
        if half_life is None:
            return np.ones(len(self._likes))
        age = (pl.col("time").max() - pl.col("time")) / _DAY
        return self._likes.select(0.5 ** (age / half_life)).to_series().fill_null(0).to_numpy()

    def _bought(self, half_life: float | None) -> sparse.csr_array:
        places = self._likes["user"].to_numpy(), self._likes["item"].to_numpy()
        return sparse.csr_array((self._weights(half_life), places), self._shape)

    def _bestsellers(self, half_life: float | None) -> NDArray[np.intp]:
        if half_life is None:
            return np.argsort(-self._buyers, kind="stable")
        recent = np.bincount(self._likes["item"], self._weights(half_life), self._shape[1])
        return np.lexsort((-self._buyers, -recent))

    @cached_property
    def _histories(self) -> sparse.csr_array:
        """Ones for each user's newest items. Without dates they are a seeded sample."""
        shuffled = self._likes.sample(fraction=1, shuffle=True, seed=0)
        newest = shuffled.sort("time", descending=True, nulls_last=True, maintain_order=True)
        kept = newest.unique(["user", "item"], maintain_order=True).group_by("user").head(ITEMS_A_USER)
        return ones_at(kept["user"], kept["item"], self._shape)

    @cached_property
    def _neighbours(self) -> sparse.csr_array:
        """Each item's cosines with the items whose buyers are most like its own."""
        histories, buyers = self._histories, self._histories.T.tocsr()
        norms = np.sqrt(np.diff(buyers.indptr), dtype=np.float32)
        parts = []
        for rows in _blocks(buyers @ np.diff(histories.indptr) + NEIGHBOURS_AN_ITEM):
            shared = buyers[rows] @ histories
            subjects = np.repeat(np.arange(rows.start, rows.stop), np.diff(shared.indptr))
            shared.data *= (subjects != shared.indices) / (norms[subjects] * norms[shared.indices] + SHRINKAGE)
            items, cosines = _largest(shared, NEIGHBOURS_AN_ITEM)
            near = cosines > 0
            parts.append(sparse.csr_array((cosines[near], (near.nonzero()[0], items[near])), shared.shape))
        return sparse.vstack(parts, "csr")


def sales_rows(domain: Domain) -> pl.DataFrame:
    """A pair's rows are liked if the pair is."""
    return domain.pairs.select("user", "item", "liked")[domain.reviews["pair"]].with_columns(domain.reviews["time"])


def _blocks(entries: NDArray[np.number]) -> Iterator[slice]:
    """Runs of rows whose entries fit in memory together."""
    _, starts = np.unique(entries.cumsum(dtype=np.int64) // ENTRIES_AT_ONCE, return_index=True)
    return map(slice, starts, [*starts[1:], len(entries)], strict=False)


def _largest(scores: sparse.csr_array, count: int) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Each row's best columns and their scores, best first, with -1 and 0 where it runs out."""
    starts, lengths = scores.indptr[:-1], np.diff(scores.indptr)
    places = np.where(np.arange(count) < lengths[:, None], starts[:, None] + np.arange(count), -1)
    for row in np.flatnonzero(lengths > count):
        places[row] = starts[row] + scores.data[starts[row] : starts[row] + lengths[row]].argpartition(-count)[-count:]
    values, columns = np.append(scores.data, 0.0), np.append(scores.indices, np.int32(-1))
    places = np.take_along_axis(places, np.argsort(-values[places], axis=1), axis=1)
    return columns[places], values[places]
