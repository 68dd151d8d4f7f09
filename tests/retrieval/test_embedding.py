import keras
import numpy as np
import pytest
import tensorflow as tf

from tdar_tf.retrieval import embedding, index
from tdar_tf.retrieval.embedding import EmbeddingScorer
from tdar_tf.retrieval.recommender import Recommender
from tests.retrieval.shops import ask, best, catalogue_of, item_id, item_list, listed, user_id


@pytest.mark.parametrize(
    ("visitor", "items"),
    [
        ({"history": item_list([5, 99])}, [4, 6, 7]),
        ({"text": "Some JAZZ, please"}, [8, 9, 10]),
        ({"history": item_list([5]), "text": "jazz", "k": 7}, [4, 6, 7, 8, 9, 10, 11]),
    ],
)
def test_a_visitor_is_served_from_history_and_text(tastes, visitor, items):
    answer = ask(tastes, **visitor)
    assert listed(answer) == items
    assert not answer["fallback"][0]


def test_only_unknown_items_and_words_get_the_fallback(tastes):
    answer = ask(tastes, user_id=["nobody", user_id(3)], history=item_list([99]), text="zither")
    assert [listed(answer, row) for row in (0, 1)] == [[0, 4, 8]] * 2
    assert answer["fallback"].all()


def test_a_known_users_fresh_items_count_at_once_and_old_ones_do_not_count_twice(tastes):
    answer = ask(tastes, user_id=user_id(0), history=["", item_list([9]), item_list([0])], k=6)
    assert listed(answer, 0) == [1, 2, 3, 4, 5, 6]
    assert listed(answer, 1) == [1, 2, 3, 8, 10, 11]
    np.testing.assert_array_equal(answer["score"][2], answer["score"][0])


@pytest.mark.parametrize(
    ("person", "item", "words", "because"),
    [
        ({"user_id": user_id(0)}, 1, [b"blues", b"great"], 0),
        ({"user_id": user_id(0)}, 5, [b"great"], None),
        ({"user_id": user_id(1), "history": item_list([1, 9])}, 10, [b"great", b"jazz"], 9),
        ({"text": "metal jazz"}, 5, [b"metal"], None),
        ({"user_id": "nobody"}, 1, [], None),
        ({"user_id": user_id(0)}, 99, [], None),
    ],
)
def test_reasons_follow_the_models_weights(tastes, person, item, words, because):
    answer = ask(tastes, "explain", item_id=item_id(item), **person)
    assert [word for word in answer["words"][0] if word] == words
    assert answer["because"][0].decode() == ("" if because is None else item_id(because))


def test_a_bestseller_is_called_one_only_if_it_sells_and_nothing_else_speaks_for_it(tastes):
    users, items = [user_id(0), user_id(0), user_id(0), "", "", ""], map(item_id, [4, 5, 0, 4, 5, 4])
    answer = ask(tastes, "explain", user_id=users, item_id=list(items), text=[""] * 5 + ["metal"])
    assert answer["bestseller"].tolist() == [True, False, False, True, False, False]
    assert not any(answer["words"][0])


def test_a_saved_scorer_holds_the_same_tables(tastes, tmp_path):
    tastes.scorer.save(tmp_path)
    loaded = EmbeddingScorer.load(tmp_path)
    for before, after in zip(tastes.scorer.variables, loaded.variables, strict=True):
        np.testing.assert_array_equal(before, after)


def test_copied_variables_change_the_lists_with_no_new_trace(traced):
    items, users = np.eye(3), np.array([[0, 1.0, 0]])
    recommender = Recommender(EmbeddingScorer(users, items), catalogue_of(np.eye(1, 3, dtype=bool)))
    assert recommender.top_items([0], 1)[0] == [[1]]
    for old, new in zip(recommender.scorer.variables, EmbeddingScorer(-users, items).variables, strict=True):
        old.assign(new)
    assert recommender.top_items([0], 1)[0] == [[2]]
    assert recommender.top_k.rank.traced.experimental_get_tracing_count() == 1


class Crossed(keras.layers.Layer):
    """A user's first number scores an item's last, so an item's vector is no use as a user's."""

    def call(self, users, items):
        tf.debugging.assert_less_equal(tf.size(items[..., 0]), embedding.PAIRS_PER_CHUNK)
        return keras.ops.tanh(keras.ops.sum(users[:, None] * items[..., ::-1], axis=-1) / 4)


def test_any_interaction_layer_ranks_in_bounded_chunks_and_serves_visitors(monkeypatch):
    monkeypatch.setattr(embedding, "PAIRS_PER_CHUNK", 64)
    monkeypatch.setattr(index, "SCORES_PER_CHUNK", 300)
    random = np.random.default_rng(0)
    users, items = random.normal(size=(8, 4)), random.normal(size=(100, 4))
    users -= users.mean(axis=0)
    seen = np.eye(8, 100, dtype=bool)
    scorer = EmbeddingScorer(users, items, Crossed())
    recommender = Recommender(scorer, catalogue_of(seen))

    scores = users @ items[:, ::-1].T
    assert recommender.top_items(range(8), 5)[0].tolist() == [best(scores[user], ~seen[user], 5) for user in range(8)]
    answer = ask(
        recommender,
        "slot",
        like=[item_id(7), "", item_id(7)],
        basket=["", item_id(7), ""],
        allow=["", "", item_list(range(100))],
    )
    cosines, others = items @ items[7] / np.linalg.norm(items, axis=1), np.arange(100) != 7
    assert listed(answer, 0) == listed(answer, 2) == best(cosines, others, 10)
    assert listed(answer, 1) == best(items @ items[7], others, 10) != listed(answer, 0)
    assert scorer.indexed() is scorer
