"""The ranking against a few lines of NumPy, on scores with many ties."""

from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from tdar_tf.errors import InputError
from tdar_tf.retrieval import contract
from tdar_tf.retrieval.embedding import EmbeddingScorer
from tdar_tf.retrieval.popularity import PopularityScorer
from tdar_tf.retrieval.recommender import Recommender
from tdar_tf.retrieval.scorer import Scorer
from tests.retrieval.shops import ask, best, catalogue_of, item_id, item_list, listed, user_id

USERS, ITEMS = 8, 150
RANDOM = np.random.default_rng(0)
# User 0 has no rows, user 1 likes nothing, and user 7 has seen nearly everything.
SEEN = RANDOM.random((USERS, ITEMS)) < np.array([0, 0.1, 0.02, 0.1, 0.2, 0.4, 0.7, 0.97])[:, None]
LIKED = SEEN & (RANDOM.random(SEEN.shape) < 0.7) & (np.arange(USERS) != 1)[:, None]
# The last row scores visitors.
SCORES = RANDOM.integers(-4, 5, (USERS + 1, ITEMS)).astype(np.float32)
SCORES[:, ::2] *= -1
# Available items score low, so that the first candidates are too few.
AVAILABLE = (SCORES[3] < 0) & (RANDOM.random(ITEMS) < 0.8)
CATALOGUE = catalogue_of(SEEN, LIKED)


class TableScorer(Scorer):
    def __init__(self, table=SCORES):
        super().__init__(table.shape[1])
        self.table = tf.constant(table)

    def score(self, query, items):
        return tf.gather(tf.gather(self.table, query.user % len(self.table)), items, batch_dims=1)


class ShortlistScorer(TableScorer):
    """Gives exactly what is asked for, worst first, and records the largest count."""

    def __init__(self, table=SCORES):
        super().__init__(table)
        self.largest = tf.Variable(0)

    def candidates(self, query, count):
        self.largest.assign(tf.maximum(self.largest, count))
        scores, items = tf.math.top_k(super().candidates(query, count)[1], count)
        return tf.pad(items[:, ::-1], [[0, 0], [1, 0]], constant_values=-1), tf.pad(scores[:, ::-1], [[0, 0], [1, 0]])


class RoughScorer(TableScorer):
    """Its candidates ignore the scores, so any change in their number changes the answer."""

    def candidates(self, query, count):
        items = tf.tile(tf.range(count)[None], [tf.size(query.user), 1])
        return items, self.score(query, items)


class Row(NamedTuple):
    user: int
    history: list
    allow: list | None
    deny: list
    k: int
    include_seen: bool


# Ids from USERS and ITEMS up are unknown.
item_lists = st.lists(st.integers(0, ITEMS + 10), max_size=60)
rows = st.builds(
    Row, st.integers(0, USERS), item_lists, st.none() | item_lists, item_lists, st.integers(0, 170), st.booleans()
)
batches = st.lists(rows, min_size=1, max_size=6)
seeded = settings(derandomize=True, deadline=None, max_examples=80, database=None)


def answer_rows(recommender, batch):
    lists = {name: [item_list(getattr(row, name)) for row in batch] for name in ("history", "allow", "deny")}
    numbers = {name: [getattr(row, name) for row in batch] for name in ("k", "include_seen")}
    return ask(recommender, user_id=[user_id(row.user) for row in batch], **lists, **numbers)


def expected(row, available, repeats):
    seen, liked = (table[row.user] if row.user < USERS else np.zeros(ITEMS, bool) for table in (SEEN, LIKED))
    history, deny = (np.isin(np.arange(ITEMS), items) for items in (row.history, row.deny))
    eligible = available & ~deny & ~(seen & ~liked)
    if not (row.include_seen or repeats):
        eligible &= ~seen & ~history
    if row.allow is not None:
        eligible &= np.isin(np.arange(ITEMS), row.allow)
    fallback = not (liked | (history & ~seen)).any()
    scores = LIKED.sum(axis=0) if fallback else SCORES[row.user if liked.any() else -1]
    items = best(scores, eligible, row.k or contract.DEFAULT_K)
    return items, scores[items].tolist(), fallback


@pytest.fixture(scope="module")
def plain():
    return Recommender(TableScorer(), CATALOGUE)


@pytest.fixture(scope="module")
def limited():
    available = [item_id(item) for item in np.flatnonzero(AVAILABLE)]
    return Recommender(ShortlistScorer(), CATALOGUE, repeats=True).for_export(available=[*available, "unknown"])


@pytest.fixture(scope="module")
def rough():
    return Recommender(RoughScorer(), CATALOGUE)


@seeded
@given(batch=batches)
def test_every_request_matches_numpy(plain, limited, batch):
    for recommender, available in ((plain, np.ones(ITEMS, bool)), (limited, AVAILABLE)):
        answer = answer_rows(recommender, batch)
        for place, row in enumerate(batch):
            items, scores, fallback = expected(row, available, recommender.repeats)
            padding = answer["score"].shape[1] - len(items)
            assert answer["item_id"][place].tolist() == [item_id(item).encode() for item in items] + [b""] * padding
            assert answer["score"][place].tolist() == scores + [contract.NO_SCORE] * padding
            assert answer["fallback"][place] == fallback


@seeded
@given(batch=batches)
def test_a_row_is_answered_the_same_alone_even_from_approximate_candidates(rough, batch):
    together = answer_rows(rough, batch)
    for place, row in enumerate(batch):
        alone = listed(answer_rows(rough, [row]))
        assert alone == listed(together, place)
        assert len(alone) == len(expected(row, np.ones(ITEMS, bool), repeats=False)[0])


def test_candidates_widen_only_when_too_few_survive():
    table = np.arange(1000, 0, -1, dtype=np.float32) * np.array([[1], [-1]], np.float32)
    scorer, seen = ShortlistScorer(table), np.eye(2, 1000, dtype=bool)
    recommender = Recommender(scorer, catalogue_of(seen), available=[item_id(item) for item in range(600)])
    assert recommender.top_items([0], 3)[0].tolist() == [[1, 2, 3]]
    assert scorer.largest.numpy() == 16
    assert recommender.top_items([1], 3)[0].tolist() == [[599, 598, 597]]
    assert scorer.largest.numpy() == 512


def test_a_long_deny_list_does_not_by_itself_ask_for_as_many_candidates():
    scorer = ShortlistScorer(np.arange(8000, dtype=np.float32)[None])
    recommender = Recommender(scorer, catalogue_of(np.eye(1, 8000, dtype=bool)))
    assert recommender.top_items([0], 1, sparse.csr_array(np.arange(8000)[None] < 7000))[0].item() == 7999
    assert scorer.largest.numpy() == 1024


def test_a_scorer_that_skips_the_history_is_not_asked_for_more_on_its_account():
    class Skipping(ShortlistScorer):
        max_history, skips_history = 500, True

        def score(self, query, items):
            owned = tf.reduce_any(query.items.to_tensor(-1)[:, None] == items[:, :, None], axis=2)
            return tf.where(owned & ~query.repeats[:, None], -1.0, super().score(query, items))

    scorer = Skipping(np.arange(1000, 0, -1, dtype=np.float32)[None])
    recommender = Recommender(scorer, catalogue_of(np.arange(1000)[None] < 400))
    assert listed(ask(recommender, user_id=user_id(0), history=item_list(range(400, 450)))) == list(range(450, 460))
    assert listed(ask(recommender, user_id=user_id(0), include_seen=True)) == list(range(10))
    assert scorer.largest.numpy() == 16


def test_top_items_is_the_default_signature_with_more_exclusions(plain, traced):
    users = np.arange(2 * contract.MAX_BATCH + 3) % USERS
    also = np.random.default_rng(1).random(SEEN.shape) < 0.3
    items, _ = plain.top_items(users, 20, sparse.csr_array(also))
    for user, found in zip(users, items, strict=True):
        scores = SCORES[user] if LIKED[user].any() else LIKED.sum(axis=0)
        assert found[found >= 0].tolist() == best(scores, ~SEEN[user] & ~also[user], 20)

    default = ask(plain, "serving_default", user_id=[user_id(user) for user in range(USERS)])
    items, scores = plain.top_items(range(USERS), contract.DEFAULT_K)
    assert [listed(default, user) for user in range(USERS)] == [row[row >= 0].tolist() for row in items]
    np.testing.assert_array_equal(default["score"], scores)
    assert plain.top_k.rank.traced.experimental_get_tracing_count() == 1


def test_similar_items_leave_out_the_item_even_with_repeats_and_obey_availability(limited):
    first = best(SCORES[-1], AVAILABLE, 1)[0]
    answer = ask(limited, "similar", item_id=[item_id(first), "unknown"], k=[4, 0])
    assert listed(answer, 0) == best(SCORES[-1], AVAILABLE, 5)[1:]
    assert listed(answer, 1) == best(LIKED.sum(axis=0), AVAILABLE, contract.DEFAULT_K)
    assert answer["fallback"].tolist() == [False, True]


def test_scores_are_finite_whatever_the_scorer_gives():
    table = np.array([[0, np.inf, np.nan, -np.inf, -1]], np.float32)
    items, scores = Recommender(TableScorer(table), catalogue_of(np.eye(1, 5, dtype=bool))).top_items([0], 4)
    assert items[0, 0] == 4
    assert np.isfinite(scores).all()


def test_a_user_with_100_000_items_sees_none_of_them_again():
    vectors = np.arange(100_020, 0, -1, dtype=np.float32)[:, None]
    seen = np.zeros((2, len(vectors)), bool)
    seen[0, :100_000] = seen[1, 0] = True
    recommender = Recommender(EmbeddingScorer(np.ones((2, 1)), vectors), catalogue_of(seen))
    items, _ = recommender.top_items([0, 1], 22)
    assert items.tolist() == [[*range(100_000, 100_020), -1, -1], list(range(1, 23))]


@pytest.mark.parametrize(
    ("available", "message"),
    [(["unknown"], "No available item .* 'i000000'"), ([], "No available item"), ([7], "ids as text")],
)
def test_availability_that_names_no_known_item_is_refused(available, message):
    with pytest.raises(InputError, match=message):
        Recommender(PopularityScorer(CATALOGUE.popularity), CATALOGUE, available=available)
