import numpy as np
import pytest

from tdar_tf.errors import InputError
from tdar_tf.retrieval import contract, frames
from tests.retrieval.shops import item_id, user_id


def test_recommend_gives_ranks_titles_and_reasons(tastes):
    frame = frames.recommend(tastes, [user_id(1), "nobody"], k=1, reasons=True)
    assert frame.columns == [
        "user_id",
        "rank",
        "item_id",
        "score",
        "fallback",
        "title",
        "words",
        "because",
        "bestseller",
    ]
    assert frame.rows() == [
        (user_id(1), 1, item_id(5), pytest.approx(0.95), False, "Title 5", ["metal"], item_id(4), False),
        ("nobody", 1, item_id(0), 1.0, True, "Title 0", [], "", True),
    ]


def test_more_users_than_a_batch_holds_keep_their_order(tastes):
    users = np.arange(contract.MAX_BATCH + 5) % 3
    frame = frames.recommend(tastes, map(user_id, users), k=2)
    assert frame["item_id"].to_list() == [item_id(4 * user + rank) for user in users for rank in (1, 2)]


def test_each_user_of_a_batch_has_lists_of_their_own(tastes):
    history = {"ann": [item_id(5)], "bo": [item_id(9)]}
    frame = frames.recommend(tastes, k=1, history=history, deny={"bo": [item_id(8)]}, reasons=True)
    expected = [("ann", item_id(4), item_id(5)), ("bo", item_id(10), item_id(9))]
    assert frame.select("user_id", "item_id", "because").rows() == expected
    in_turn = frames.recommend(tastes, ["", ""], k=1, history=list(history.values()), deny=[[], [item_id(8)]])
    assert in_turn["item_id"].equals(frame["item_id"])


def test_an_empty_allow_list_allows_nothing(tastes):
    full = frames.recommend(tastes, text="jazz", reasons=True)
    for empty in ({"allow": []}, {"allow": [""]}, {"allow": ["unknown"]}, {"users": []}):
        frame = frames.recommend(tastes, text="jazz", reasons=True, **empty)
        assert (len(frame), frame.schema) == (0, full.schema)


def test_similar_items(tastes):
    frame = frames.similar(tastes, [item_id(9)], k=2)
    assert frame.select("query_id", "item_id").rows() == [(item_id(9), item_id(8)), (item_id(9), item_id(10))]


def test_pair_scores_are_the_products_of_the_vectors(tastes):
    users, items = [user_id(0), user_id(2), "nobody", user_id(0)], [item_id(1), item_id(1), item_id(4), "unknown"]
    pairs = frames.score(tastes, users, items)
    assert pairs["score"].to_list() == [pytest.approx(0.99), 0, 1, None]
    assert pairs["fallback"].to_list() == [False, False, True, False]
    people, things = frames.user_vectors(tastes, users)["vector"], frames.item_vectors(tastes, items)["vector"]
    assert np.dot(people[0], things[0]) == pytest.approx(0.99)
    assert people[2] is None
    assert things[3] is None


def test_vectors_default_to_everyone_or_to_the_visitor(tastes):
    assert (len(frames.user_vectors(tastes)), len(frames.item_vectors(tastes))) == (4, 12)
    assert frames.user_vectors(tastes, text="jazz")["vector"].arr.arg_max().to_list() == [2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"users": "u000001"}, "`users` must be a list of ids as text"),
        ({"users": [7]}, "`users` must be a list of ids as text"),
        ({"users": 7}, "`users` must be a list of ids as text"),
        ({"deny": "i000001"}, "`deny` must be a list of ids as text"),
        ({"history": ["a\nb"]}, "line break"),
        ({"users": ["a"], "deny": {"b": []}}, "list for 'b', which is not among"),
        ({"users": ["a"], "history": [["x"], ["y"]]}, "2 lists for 1 ids"),
        ({"where": {"colour": "red"}}, "no attribute 'colour'. They have new"),
        ({"where": "new=true"}, "`where` must map"),
        ({"cap": {"new": 0}}, "A cap needs one attribute"),
        ({"variety": 2}, "variety must be from 0 to 1"),
        ({"seen": "never"}, "seen must be one of"),
        ({"seen": "only", "include_seen": True}, "not both"),
        ({"k": 0}, "k must be from 1 to 1000"),
        ({"k": 2**40}, "k must be from 1 to 1000"),
        ({"k": 2.5}, "k must be from 1 to 1000"),
        ({"text": ["warm", "amp"]}, "`text` must be one string"),
        ({"text": "caf\udce9"}, "not UTF-8"),
        ({"users": ["caf\udce9"]}, "not UTF-8"),
        ({"text": "a" * (contract.MAX_TEXT_BYTES + 1)}, "^text may hold at most"),
    ],
)
def test_a_bad_request_names_its_cause(tastes, arguments, message):
    with pytest.raises(InputError, match=message):
        frames.recommend(tastes, **arguments)


def test_pairs_need_as_many_users_as_items(tastes):
    with pytest.raises(InputError, match="1 users and 2 items"):
        frames.score(tastes, ["a"], ["b", "c"])
