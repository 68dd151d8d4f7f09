"""The `slot` signature against a few lines of NumPy."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tdar_tf.errors import InputError
from tdar_tf.retrieval import contract, frames
from tdar_tf.retrieval.embedding import EmbeddingScorer
from tdar_tf.retrieval.query import BOUGHT_WITH, LIKE_THIS
from tdar_tf.retrieval.recommender import Recommender
from tests.retrieval.shops import ask, best, catalogue_of, item_id, item_list, listed, user_id
from tests.retrieval.test_ranking import ITEMS, LIKED, SCORES, SEEN, USERS, ShortlistScorer, item_lists, seeded

RANDOM = np.random.default_rng(1)
VALUES = {
    "Brand": [
        {brand} - {""} for brand in RANDOM.choice(["Acme", "Éclair", "Zenith", ""], ITEMS, p=[0.7, 0.1, 0.1, 0.1])
    ],
    "tags": [set(RANDOM.choice(["a", "b", "c = d", "e"], RANDOM.integers(3))) for _ in range(ITEMS)],
}
ATTRIBUTES = pl.DataFrame({name: ["|".join(sorted(each)) for each in cells] for name, cells in VALUES.items()})
CONDITIONS = [
    ("Brand", "Acme"),
    ("Brand", "Éclair"),
    ("Brand", "none"),
    ("tags", "a"),
    ("tags", "c = d"),
    ("size", "a"),
]


class PurposeScorer(ShortlistScorer):
    """Raises every score by 100 for each step of the purpose, and by 1,000 where repeats are wanted."""

    def score(self, query, items):
        raised = 100 * query.purpose + 1000 * tf.cast(query.repeats, tf.int32)
        return super().score(query, items) + tf.cast(raised, tf.float32)[:, None]

    def item_vectors(self, items):
        """Items are copies of one another in five groups."""
        return tf.one_hot(items % 5, 5)


class Row(NamedTuple):
    user: int
    history: list
    purpose: int
    subject: list
    allow: list | None
    deny: list
    where: list
    seen: str
    cap: tuple
    k: int


rows = st.builds(
    Row,
    st.integers(0, USERS),
    item_lists,
    st.integers(0, 2),
    item_lists,
    st.none() | st.none() | item_lists,
    item_lists,
    st.lists(st.sampled_from(CONDITIONS), max_size=3),
    st.sampled_from(["", *contract.SEEN]),
    st.just(("", 0)) | st.tuples(st.sampled_from(list(VALUES)), st.integers(1, 3)),
    st.integers(1, 30),
)


@pytest.fixture(scope="module")
def shop():
    return Recommender(PurposeScorer(), replace(catalogue_of(SEEN, LIKED), attributes=ATTRIBUTES), repeats=True)


def inputs(row):
    return {
        "user_id": user_id(row.user),
        **{name: item_list(getattr(row, name)) for name in ("history", "allow", "deny")},
        "like": item_list(row.subject if row.purpose == LIKE_THIS else None),
        "basket": item_list(row.subject if row.purpose == BOUGHT_WITH else None),
        "where": "\n".join(f"{name.upper()} = {value.upper()} " for name, value in row.where),
        "seen": row.seen,
        "cap_by": row.cap[0],
        "cap": row.cap[1],
        "k": row.k,
    }


def expected(row):
    seen, liked = (table[row.user] if row.user < USERS else np.zeros(ITEMS, bool) for table in (SEEN, LIKED))
    history, subject, deny = (np.isin(np.arange(ITEMS), items) for items in (row.history, row.subject, row.deny))
    eligible = ~deny & ~(seen & ~liked) & {"exclude": ~seen & ~history, "only": seen | history}.get(row.seen, True)
    if row.allow is not None:
        eligible &= np.isin(np.arange(ITEMS), row.allow)
    for name in dict(row.where):
        wanted = {value for other, value in row.where if other == name}
        eligible &= [bool(wanted & values) for values in VALUES.get(name, [set()] * ITEMS)]
    if row.purpose:
        eligible &= ~subject
        fallback, scores = not subject.any(), SCORES[-1] + 100 * row.purpose
    else:
        fallback = not (liked | (history & ~seen)).any()
        scores = SCORES[row.user if liked.any() else -1] + 1000 * (row.seen != "exclude")
    scores = LIKED.sum(axis=0) if fallback else scores

    items, uses = [], Counter()
    for item in best(scores, eligible, ITEMS):
        values = VALUES[row.cap[0]][item] if row.cap[0] else ()
        if len(items) < row.k and all(uses[value] < row.cap[1] for value in values):
            items.append(item)
            uses.update(values)
    return items, scores[items].tolist(), fallback


@seeded
@given(batch=st.lists(rows, min_size=1, max_size=6))
def test_every_slot_matches_numpy(shop, batch):
    given = [inputs(row) for row in batch]
    answer = ask(shop, "slot", **{name: [row[name] for row in given] for name in given[0]})
    for place, row in enumerate(batch):
        items, scores, fallback = expected(row)
        assert listed(answer, place) == items
        assert answer["score"][place].tolist() == scores + [contract.NO_SCORE] * (answer["score"].shape[1] - len(items))
        assert answer["fallback"][place] == fallback


def test_a_narrow_filter_asks_for_no_shortlist(shop):
    shop.scorer.largest.assign(0)
    assert len(frames.recommend(shop, [user_id(2)], where={"brand": "zenith"}, k=3)) == 3
    assert shop.scorer.largest.numpy() == 0
    assert frames.recommend(shop, [user_id(2)], where={"brand": []}).is_empty()


def test_variety_trades_rank_for_items_that_are_not_copies(shop):
    answer = ask(shop, "slot", user_id=user_id(2), k=5, variety=[0, 1e-6, 0.9])
    plain, barely, varied = (listed(answer, row) for row in range(3))
    assert plain == barely
    assert varied[0] == plain[0]
    assert len({item % 5 for item in plain}) < len({item % 5 for item in varied}) == 5


def test_baskets_and_similar_items_take_the_filters_and_hide_what_a_user_has(shop):
    filters = {"user": user_id(6), "seen": "exclude", "where": {"tags": "a"}}
    eligible = ~SEEN[6] & ["a" in tags for tags in VALUES["tags"]]
    first, *others = map(item_id, best(SCORES[-1], eligible, 4))
    assert frames.similar(shop, [first], 3, **filters)["item_id"].to_list() == others
    lists = frames.bought_with(shop, {"one": [first], "two": [first, others[0]]}, 1, **filters)
    assert lists.select("query_id", "item_id").rows() == [("one", others[0]), ("two", others[1])]


def test_an_audience_compares_shares_and_activity_and_not_raw_scores():
    """All but user 2 favour item 0. User 0 only scores everything higher, user 3 buys more, and user 4 has the item."""
    seen = np.zeros((6, 5), bool)
    seen[:5, 4] = seen[3, 3] = seen[4, 0] = True
    users = [[1, 0, 9], [3, 0, 0], [0, 3, 20], [1, 0, 0], [9, 0, 0], [9, 0, 0]]
    items = [[1, 0, 1], [0, 1, 1], [0, 0, 1], [0, 0, 1], [0, 0, 1]]
    recommender = Recommender(EmbeddingScorer(users, items), catalogue_of(seen))
    frame = frames.audience(recommender, [item_id(1), item_id(0)], 5)
    assert frame.filter(item_id=item_id(0))["user_id"].to_list() == [user_id(user) for user in (3, 1, 0, 2)]
    assert frame.row(0) == (item_id(1), 1, user_id(2), pytest.approx(np.e**3 / (np.e**3 + 3), rel=1e-4))
    with pytest.raises(InputError, match="does not know the item 'nothing'"):
        frames.audience(recommender, ["nothing"], 5)
