import numpy as np
import polars as pl
import pytest
from scipy import sparse

from tdar_tf.config import SplitSettings
from tdar_tf.data.counts import ones_at
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.evaluation.evaluate import Evaluation, Question, evaluate
from tdar_tf.evaluation.report.breakdowns import sample_users
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.popularity import PopularityScorer
from tdar_tf.retrieval.recommender import Recommender

# By training rows, the items rank a, b, c, d, and then e, which has none. Neither has zoe.
ROWS = {
    "train": "ann:a bob:a cat:a dan:a bob:b cat:b dan:b cat:c dan:c dan:d",
    "validation": "ann:b",
    "test": "ann:c bob:d bob:e zoe:a",
}


@pytest.fixture(scope="module")
def split():
    rows = [(*pair.split(":"), part) for part, pairs in ROWS.items() for pair in pairs.split()]
    domain, _ = read_domain(pl.DataFrame(rows, ["user_id", "item_id", "split"], orient="row"))
    return split_domain(domain, SplitSettings(method="column"))


@pytest.fixture(scope="module")
def popular(split):
    catalogue = Catalogue.from_domain(split.train)
    return Recommender(PopularityScorer(catalogue.popularity), catalogue)


def test_training_and_validation_items_take_no_place(split, popular):
    found = evaluate(popular, split.test, exclude=split.validation)
    assert found.lists[:, :4].tolist() == [[2, 3, 4, -1], [2, 3, 4, -1], [0, 1, 2, 3]]
    assert found.per_user["ndcg@2"] == pytest.approx([1, 0.63093 / 1.63093, 1], abs=1e-5)
    assert found.per_user["recall@100"].tolist() == [1, 1, 1]
    assert found.metrics["precision@100"] == pytest.approx(4 / 300)
    assert evaluate(popular, split.test).lists[0, 0] == 1


def test_with_repeats_nothing_is_hidden(split, popular):
    again = Recommender(popular.scorer, popular.catalogue, repeats=True)
    assert evaluate(again, split.test, exclude=split.validation).lists[0, :2].tolist() == [0, 1]


def test_a_long_list_begins_with_the_top_ten_that_is_served():
    class Shortlisting:
        def top_items(self, users, k, hidden):
            return np.arange(k)[None, ::-1].copy(), None

    ones = sparse.csr_array(np.ones((1, 20)))
    lists = Question(np.array([0]), ones, ones, None, 1, [10, 20]).ask(Shortlisting()).lists
    assert lists.tolist() == [[*range(9, -1, -1), *range(19, 9, -1)]]


def test_new_items_are_ranked_among_themselves_beside_chance():
    class ById:
        def top_items(self, users, k, hidden, only):
            return np.tile(only[:k], (len(users), 1)), None

    # Item 0 is old and 20 are new. User 0 chose it and the second new one, user 1 only it, and user 2 is unknown.
    trained, relevant = ones_at([0, 1], [0, 0], (3, 21)), ones_at([0, 0, 1, 2], [0, 2, 0, 1], (3, 21))
    among, by_chance = Question(np.arange(3), relevant, trained, None, 3, [10]).ask_among_new_items(ById())
    assert (among.users.tolist(), among.metrics["ndcg@10"]) == ([0], pytest.approx(1 / np.log2(3)))
    assert by_chance == pytest.approx(sum(1 / np.log2(np.arange(2, 12))) / 20)


def test_users_and_items_without_training_rows_are_counted(split, popular):
    found = evaluate(popular, split.test)
    counts = found.counts()
    assert (counts["users_without_training_rows"], counts["items_without_training_rows"]) == (1, 1)
    assert "for 3 held-out users. 1 of them had no training row" in found.describe()


def test_past_the_limit_a_seeded_sample_is_scored(split, popular):
    draws = [evaluate(popular, split.test, max_users=2, seed=seed) for seed in (0, 0, 1, 2, 3, 4)]
    assert draws[0].users.tolist() == draws[1].users.tolist()
    assert len({tuple(draw.users) for draw in draws}) > 1
    assert "a seeded sample of 2 of 3" in draws[0].describe()


def test_an_evaluation_survives_its_file(split, popular, tmp_path):
    found = evaluate(popular, split.test)
    found.save(tmp_path / "found.npz")
    loaded = Evaluation.load(tmp_path / "found.npz")
    assert (loaded.metrics, loaded.describe()) == (found.metrics, found.describe())
    np.testing.assert_array_equal(loaded.lists, found.lists)


def test_samples_show_the_evaluated_lists(split, popular):
    samples = sample_users(popular.catalogue, evaluate(popular, split.test, exclude=split.validation))
    shown = {each.user: (each.history, each.recommended) for each in samples}
    assert shown == {
        "ann": (["a"], [("c", True), ("d", False), ("e", False)]),
        "bob": (["a", "b"], [("c", False), ("d", True), ("e", True)]),
    }
