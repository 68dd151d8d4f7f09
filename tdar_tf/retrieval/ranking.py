"""From a request in integer ids to its top k: filters, ties, widening and the fallback."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.contract import NO_SCORE
from tdar_tf.retrieval.histories import Histories, is_stranger
from tdar_tf.retrieval.popularity import PopularityScorer
from tdar_tf.retrieval.query import FLAGS, FOR_PERSON, LISTS, NO_ITEM, NOBODY, NUMBERS, Query, select
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.retrieval.tables import (
    chosen_rows,
    distinct,
    holds,
    joined_rows,
    marked,
    pair_keys,
    rows_of,
    seldom,
    stored,
    take,
)
from tdar_tf.retrieval.tracing import SharedTrace

MAX_PAIRS = 2**20
FEWEST_CANDIDATES = 16
SCORE_ALL_UP_TO = 1024
# A long list of hidden items is seldom all at the top, and widening copes where it is.
MOST_EXPECTED_LOSS = 1000
# A row's job is `candidate count * _KINDS + its flags`, or 0 once it is answered. Rows with one job share a call.
_LISTED, _STRANGER, _KINDS = 1, 2, 4


class Request(NamedTuple):
    """One row a person. The lists hold known ids only, and `allow` counts only where `listed` is set.

    Unless the `purpose` is `FOR_PERSON`, `history` holds the items that the list is about.
    """

    user: tf.Tensor
    history: tf.RaggedTensor
    words: tf.RaggedTensor
    listed: tf.Tensor
    allow: tf.RaggedTensor
    deny: tf.RaggedTensor
    k: tf.Tensor
    include_seen: tf.Tensor
    purpose: tf.Tensor


class Eligible(NamedTuple):
    """The items that a whole batch may get: `flags` `[1 + items]`, the first for `NO_ITEM`, and how many are set."""

    flags: tf.Tensor
    size: tf.Tensor


_ELIGIBLE = Eligible(FLAGS, tf.TensorSpec([], tf.int32))
_REQUEST = Request(NUMBERS, LISTS, LISTS, FLAGS, LISTS, LISTS, NUMBERS, FLAGS, NUMBERS)


class TopK(tf.Module):
    """Asks the scorer for candidates, twice as many each round, until `k` survive the filters.

    How many a row asks for depends on that row alone, so even an approximate scorer answers it the same in any batch.
    Where few items are eligible, it scores them all instead.
    """

    def __init__(self, scorer: Scorer, catalogue: Catalogue, available: NDArray[np.bool_]) -> None:
        super().__init__()
        self.scorer = scorer
        self.popular = PopularityScorer(catalogue.selling)
        self.histories = Histories(catalogue, scorer.max_history)
        # The first place answers for NO_ITEM.
        self.available = stored(np.append(False, available), tf.bool)
        self.available_count = int(available.sum())
        self.rank = SharedTrace(self._rank, [_REQUEST, _ELIGIBLE])

    def is_available(self, items: tf.Tensor) -> tf.Tensor:
        return take(self.available, items + 1)

    def eligible(self, mask: tf.Tensor | None = None) -> Eligible:
        """The available items, or those of them that the `[items]` `mask` marks."""
        if mask is None:
            return Eligible(tf.convert_to_tensor(self.available), tf.constant(self.available_count))
        flags = self.available & tf.concat([[False], mask], 0)
        return Eligible(flags, tf.reduce_sum(tf.cast(flags, tf.int32)))

    def _rank(self, request: Request, eligible: Eligible) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Items and scores `[B, largest k]`, and `[B]` flags for the rows that the bestsellers answered."""
        # A list about some items is the same for everyone, apart from what it hides.
        personal = tf.equal(request.purpose, FOR_PERSON)
        user, repeats = tf.where(personal, request.user, NOBODY), request.include_seen & personal
        query = self.histories.query(user, request.history, request.words, repeats, request.purpose)
        stranger = is_stranger(query)
        denied = joined_rows(request.deny, chosen_rows(request.history, ~repeats))
        item_count = self.scorer.item_count
        # A scorer pads the rows that it takes together to the longest history among them.
        order = tf.math.top_k(query.items.row_lengths(), tf.size(user)).indices

        def answer_one_job(jobs: tf.Tensor, items: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, ...]:
            job = tf.reduce_max(jobs)
            count, listed = job // _KINDS, _has_flag(job, _LISTED)
            narrow = ~listed & (eligible.size <= tf.minimum(tf.maximum(count, SCORE_ALL_UP_TO), item_count // 2))
            count = tf.where(narrow, tf.maximum(eligible.size, 1), count)
            rows = tf.gather(order, marked(tf.gather(jobs, order) == job)[: self._rows_per_call(count)])

            def named() -> tf.Tensor:
                shape = tf.stack([tf.size(rows), count])
                return tf.cond(
                    listed,
                    lambda: distinct(rows_of(request.allow, rows)).to_tensor(NO_ITEM, shape=shape),
                    lambda: tf.broadcast_to(_members(eligible), shape),
                )

            found, values = self._candidates(
                select(query, rows), count, eligible, listed | narrow, named, _has_flag(job, _STRANGER)
            )
            complete = listed | narrow | (count >= item_count)
            found, values = _best_first(tf.where(tf.gather(eligible.flags, found + 1), found, NO_ITEM), values, count)

            user, k, include_seen = (tf.gather(part, rows) for part in (request.user, request.k, request.include_seen))
            is_denied = holds(rows_of(denied, rows), tf.range(tf.size(rows))[:, None], found)
            alive = (found >= 0) & ~is_denied & ~self.histories.hides(user, found, include_seen)
            ones = tf.cast(alive, tf.int32)
            ranks = tf.cumsum(ones, axis=1, exclusive=True)
            done = complete | (tf.reduce_sum(ones, axis=1) >= k)

            kept = tf.where(alive & (ranks < k[:, None]) & done[:, None])
            places = tf.stack([tf.gather(rows, kept[:, 0]), tf.gather_nd(ranks, kept)], axis=1)
            wider = tf.minimum(2 * count, item_count) * _KINDS + job % _KINDS
            return (
                tf.tensor_scatter_nd_update(jobs, rows[:, None], tf.where(done, 0, wider)),
                tf.tensor_scatter_nd_update(items, places, tf.gather_nd(found, kept)),
                tf.tensor_scatter_nd_update(scores, places, tf.gather_nd(values, kept)),
            )

        shape = [tf.size(request.k), tf.maximum(tf.reduce_max(request.k), 0)]
        jobs = self._first_counts(request, query, denied, eligible) * _KINDS
        jobs += _STRANGER * tf.cast(stranger, tf.int32) + _LISTED * tf.cast(request.listed, tf.int32)
        start = jobs, tf.fill(shape, NO_ITEM), tf.fill(shape, NO_SCORE)
        _, items, scores = tf.while_loop(lambda jobs, *_: tf.reduce_any(jobs > 0), answer_one_job, start)
        return items, scores, stranger

    def _first_counts(self, request: Request, query: Query, denied: tf.RaggedTensor, eligible: Eligible) -> tf.Tensor:
        """The first power of two that holds a row's allow list, or else its `k` and what it may lose."""
        lost = self.histories.hidden_count(request.user, request.include_seen) + tf.cast(denied.row_lengths(), tf.int32)
        if self.scorer.skips_history:
            lost -= tf.where(query.repeats, 0, tf.cast(query.items.row_lengths(), tf.int32))
        share = tf.cast(tf.maximum(eligible.size, 1), tf.float32) / self.scorer.item_count
        wanted = tf.cast(request.k + tf.minimum(lost, MOST_EXPECTED_LOSS), tf.float32) / share
        wanted = tf.where(request.listed, tf.cast(request.allow.row_lengths(), tf.float32), wanted)
        ladder = FEWEST_CANDIDATES * 2 ** np.arange(24, dtype=np.int32)
        counts = tf.gather(ladder, tf.searchsorted(ladder[:-1].astype(np.float32), wanted))
        return tf.minimum(counts, self.scorer.item_count)

    def _rows_per_call(self, count: tf.Tensor) -> tf.Tensor:
        scores_everything = type(self.scorer).candidates is Scorer.candidates
        return tf.maximum(MAX_PAIRS // (self.scorer.item_count if scores_everything else count), 1)

    def _candidates(
        self,
        query: Query,
        count: tf.Tensor,
        eligible: Eligible,
        are_named: tf.Tensor,
        named: Callable[[], tf.Tensor],
        stranger: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Items and scores `[B, C]`: the `named` items, or the best `count` or so."""

        def by_kind(ask: Callable[[Scorer], Any]) -> Any:
            return tf.cond(stranger, lambda: ask(self.popular), lambda: ask(self.scorer))

        def score_named() -> tuple[tf.Tensor, tf.Tensor]:
            items = tf.ensure_shape(named(), [None, None])
            return items, by_kind(lambda scorer: scorer.score(query, tf.maximum(items, 0)))

        def search() -> tuple[tf.Tensor, tf.Tensor]:
            return by_kind(lambda scorer: tuple(scorer.eligible_candidates(query, count, eligible.flags)))

        items, scores = tf.cond(are_named, seldom(score_named), search)
        return tf.ensure_shape(items, [None, None]), tf.ensure_shape(scores, [None, None])


def finite(scores: tf.Tensor) -> tf.Tensor:
    """REST would print an infinite score as something that is not JSON."""
    return tf.where(tf.math.is_finite(scores), scores, NO_SCORE)


def _has_flag(job: tf.Tensor, flag: int) -> tf.Tensor:
    return tf.bitwise.bitwise_and(job, flag) > 0


def _members(eligible: Eligible) -> tf.Tensor:
    """The items themselves, or one `NO_ITEM` if there are none."""
    places = tf.where(tf.concat([[eligible.size == 0], eligible.flags[1:]], 0))
    return tf.cast(places[:, 0], tf.int32) - 1


def _best_first(items: tf.Tensor, scores: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's best `count`, by score and then by id, with empty places last."""
    scores = finite(scores)
    # A float's magnitude orders as its bits do, so one integer holds both sort keys.
    magnitude = tf.bitcast(tf.abs(scores), tf.int32)
    ordered = tf.where(items < 0, tf.int32.min + 1, tf.where(scores < 0, -magnitude, magnitude))
    best = tf.math.top_k(pair_keys(ordered, -items), tf.minimum(count, tf.shape(items)[1])).indices
    return tf.gather(items, best, batch_dims=1), tf.gather(scores, best, batch_dims=1)
