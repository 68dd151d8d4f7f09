"""From a request in integer ids to its top k: filters, ties, widening and the fallback."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.contract import NO_SCORE
from tdar_tf.retrieval.histories import Histories, is_stranger
from tdar_tf.retrieval.popularity import PopularityScorer
from tdar_tf.retrieval.query import FLAGS, LISTS, NO_ITEM, NUMBERS, Query, select
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.retrieval.tables import distinct, find, pair_keys, row_ids, rows_of, stored, take

MAX_PAIRS = 2**20
FEWEST_CANDIDATES = 16
# A row's job is `candidate count * _KINDS + its flags`, or 0 once it is answered. Rows with one job share a call.
_LISTED, _STRANGER, _KINDS = 1, 2, 4


class Request(NamedTuple):
    """One row a person. The lists hold known ids only, and `allow` counts only where `listed` is set."""

    user: tf.Tensor
    history: tf.RaggedTensor
    words: tf.RaggedTensor
    listed: tf.Tensor
    allow: tf.RaggedTensor
    deny: tf.RaggedTensor
    k: tf.Tensor
    include_seen: tf.Tensor
    purpose: tf.Tensor


_REQUEST = Request(NUMBERS, LISTS, LISTS, FLAGS, LISTS, LISTS, NUMBERS, FLAGS, NUMBERS)


class TopK(tf.Module):
    """Asks the scorer for candidates, twice as many each round, until `k` survive the filters.

    How many a row asks for depends on that row alone, so even an approximate scorer answers it the same in any batch.
    """

    def __init__(self, scorer: Scorer, catalogue: Catalogue, available: NDArray[np.bool_]) -> None:
        super().__init__()
        self.scorer = scorer
        self.popular = PopularityScorer(catalogue.popularity)
        self.histories = Histories(catalogue, scorer.max_history)
        # The first place answers for NO_ITEM.
        self.available = stored(np.append(False, available), tf.bool)
        self.available_share = float(available.mean())
        self.rank = tf.function(self._rank, input_signature=[_REQUEST], autograph=False)

    def is_available(self, items: tf.Tensor) -> tf.Tensor:
        return take(self.available, items + 1)

    def _rank(self, request: Request) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Items and scores `[B, largest k]`, and `[B]` flags for the rows that popularity answered."""
        query = self.histories.query(
            request.user, request.history, request.words, request.include_seen, request.purpose
        )
        stranger = is_stranger(query)
        allow = distinct(request.allow)
        denied = _denied_keys(request)
        item_count = self.scorer.item_count

        def answer_one_job(jobs: tf.Tensor, items: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, ...]:
            job = tf.reduce_max(jobs)
            count = tf.cast(job // _KINDS, tf.int32)
            rows = tf.reshape(tf.where(tf.equal(jobs, job)), [-1])[: self._rows_per_call(count)]
            found, values = self._candidates(job, count, select(query, rows), rows_of(allow, rows))
            complete = _has_flag(job, _LISTED) | (count >= item_count)
            found, values = _best_first(tf.where(self.is_available(found), found, NO_ITEM), values, count)

            user, k, include_seen = (tf.gather(part, rows) for part in (request.user, request.k, request.include_seen))
            is_denied, _ = find(denied, pair_keys(rows[:, None], found))
            alive = (found >= 0) & ~is_denied & ~self.histories.hides(user, found, include_seen)
            ones = tf.cast(alive, tf.int32)
            ranks = tf.cumsum(ones, axis=1, exclusive=True)
            done = complete | (tf.reduce_sum(ones, axis=1) >= k)

            kept = tf.where(alive & (ranks < k[:, None]) & done[:, None])
            places = tf.stack([tf.gather(rows, kept[:, 0]), tf.cast(tf.gather_nd(ranks, kept), tf.int64)], axis=1)
            wider = tf.minimum(2 * (job // _KINDS), item_count) * _KINDS + job % _KINDS
            return (
                tf.tensor_scatter_nd_update(jobs, rows[:, None], tf.where(done, tf.zeros_like(job), wider)),
                tf.tensor_scatter_nd_update(items, places, tf.gather_nd(found, kept)),
                tf.tensor_scatter_nd_update(scores, places, tf.gather_nd(values, kept)),
            )

        shape = [tf.size(request.k), tf.maximum(tf.reduce_max(request.k), 0)]
        start = self._first_jobs(request, query, stranger), tf.fill(shape, NO_ITEM), tf.fill(shape, NO_SCORE)
        _, items, scores = tf.while_loop(lambda jobs, *_: tf.reduce_any(jobs > 0), answer_one_job, start)
        return items, scores, stranger

    def _first_jobs(self, request: Request, query: Query, stranger: tf.Tensor) -> tf.Tensor:
        """The first power of two that holds a row's allow list, or else its `k` and all that it may lose."""
        lost = self.histories.hidden_count(request.user, request.include_seen)
        owned = request.history.row_lengths() - (query.items.row_lengths() if self.scorer.skips_history else 0)
        lost += tf.cast(
            tf.where(request.include_seen, tf.zeros_like(owned), owned) + request.deny.row_lengths(), tf.int32
        )
        wanted = tf.cast(tf.math.ceil(tf.cast(request.k + lost, tf.float64) / self.available_share), tf.int64)
        wanted = tf.where(request.listed, request.allow.row_lengths(), wanted)
        ladder = FEWEST_CANDIDATES * 2 ** np.arange(32, dtype=np.int64)
        counts = tf.minimum(tf.gather(ladder, tf.searchsorted(ladder[:-1], wanted)), self.scorer.item_count)
        return counts * _KINDS + _STRANGER * tf.cast(stranger, tf.int64) + _LISTED * tf.cast(request.listed, tf.int64)

    def _rows_per_call(self, count: tf.Tensor) -> tf.Tensor:
        scores_everything = type(self.scorer).candidates is Scorer.candidates
        return tf.maximum(MAX_PAIRS // (self.scorer.item_count if scores_everything else count), 1)

    def _candidates(
        self, job: tf.Tensor, count: tf.Tensor, query: Query, allow: tf.RaggedTensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        def ask(scorer: Scorer) -> tuple[tf.Tensor, tf.Tensor]:
            def score_allowed() -> tuple[tf.Tensor, tf.Tensor]:
                items = allow.to_tensor(NO_ITEM, shape=tf.stack([tf.size(query.user), count]))
                return items, scorer.score(query, tf.maximum(items, 0))

            return tf.cond(_has_flag(job, _LISTED), score_allowed, lambda: tuple(scorer.candidates(query, count)))

        items, scores = tf.cond(_has_flag(job, _STRANGER), lambda: ask(self.popular), lambda: ask(self.scorer))
        return tf.ensure_shape(items, [None, None]), tf.ensure_shape(scores, [None, None])


def finite(scores: tf.Tensor) -> tf.Tensor:
    """REST would print an infinite score as something that is not JSON."""
    return tf.where(tf.math.is_finite(scores), scores, NO_SCORE)


def _has_flag(job: tf.Tensor, flag: int) -> tf.Tensor:
    return tf.bitwise.bitwise_and(job, flag) > 0


def _denied_keys(request: Request) -> tf.Tensor:
    """The sorted (row, item) pairs that the request itself rules out."""
    rows = row_ids(request.history)
    given = tf.where(tf.gather(request.include_seen, rows), tf.int64.max, pair_keys(rows, request.history.values))
    keys = tf.concat([given, pair_keys(row_ids(request.deny), request.deny.values), [tf.int64.max]], 0)
    return tf.math.top_k(keys, tf.size(keys)).values[::-1]


def _best_first(items: tf.Tensor, scores: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's best `count`, by score and then by id, with empty places last."""
    scores = finite(scores)
    # A float's magnitude orders as its bits do, so one integer holds both sort keys.
    magnitude = tf.bitcast(tf.abs(scores), tf.int32)
    ordered = tf.where(items < 0, tf.int32.min + 1, tf.where(scores < 0, -magnitude, magnitude))
    best = tf.math.top_k(pair_keys(ordered, -items), tf.minimum(count, tf.shape(items)[1])).indices
    return tf.gather(items, best, batch_dims=1), tf.gather(scores, best, batch_dims=1)
