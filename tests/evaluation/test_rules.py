import numpy as np
import polars as pl
import pytest

from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.evaluation import rules
from tdar_tf.evaluation.evaluate import Question
from tdar_tf.evaluation.rules import BESTSELLERS, FAVOURITES, NEIGHBOURS, RECENT, Rule, Sales, sales_rows

DAY = 86_400


def shop(choose, repeats=False, dated=True, rows=3000):
    rng = np.random.default_rng(0)
    users, days = rng.integers(300, size=rows), rng.integers(100, size=rows)
    orders = pl.DataFrame({"user_id": users, "item_id": choose(rng, users, days), "time": 1_600_000_000 + days * DAY})
    split = split_domain(read_domain(orders if dated else orders.drop("time"))[0], repeats=repeats)
    return Sales(sales_rows(split.train), split.train.liked().shape, repeats), split


def by_group(rng, users, days):
    return users % 10 * 20 + rng.integers(20, size=len(users))


@pytest.mark.parametrize(
    ("choose", "repeats", "winner"),
    [
        (lambda rng, users, days: (days > 70) * 50 + rng.integers(np.where(days > 70, 8, 50)), False, RECENT),
        (by_group, False, NEIGHBOURS),
        (lambda rng, users, days: (users * (1 + rng.integers(3, size=len(users))) * 37) % 101, True, FAVOURITES),
    ],
)
def test_validation_picks_the_rule_that_made_the_data(choose, repeats, winner):
    sales, split = shop(choose, repeats)
    best, *_ = sales.tuned(split.validation)
    question = Question.of(sales.liked, split.test, cutoffs=[10])
    ours, plain = (sales.answer(rule, question).metrics["ndcg@10"] for rule in (best, Rule(BESTSELLERS)))
    assert (best.name, ours > 2 * plain) == (winner, True)


def test_only_the_rules_that_apply_are_tried():
    sales, split = shop(by_group, dated=False)
    assert {rule.name for rule in sales.tuned(split.validation)} == {BESTSELLERS, NEIGHBOURS}


def test_neighbours_match_dense_cosines_in_any_block_size(monkeypatch):
    monkeypatch.setattr(rules, "ENTRIES_AT_ONCE", 5000)
    sales, split = shop(lambda rng, users, days: rng.zipf(1.3, len(users)) % 90)
    question = Question.of(sales.liked, split.test, split.validation, cutoffs=[5])
    lists = sales.answer(Rule(NEIGHBOURS, popularity_power=0.5), question).lists
    liked = sales.liked.toarray()
    norms = np.sqrt(liked.sum(axis=0))
    cosines = liked.T @ liked / (np.outer(norms, norms) + rules.SHRINKAGE) * (1 - np.eye(len(norms)))
    scores = np.where(liked + split.validation.seen().toarray(), -1, liked @ cosines * norms)[question.users]
    np.testing.assert_allclose(np.take_along_axis(scores, lists, 1), -np.sort(-scores)[:, :5], atol=1e-5)


def test_favourites_come_first_and_a_disliked_item_never_comes():
    bought = [(0, 3, True)] * 2 + [(0, 2, True), (0, 0, False), (1, 0, True), (2, 0, True), (1, 1, True), (2, 1, True)]
    rows = pl.DataFrame(bought, ["user", "item", "liked"], orient="row").with_columns(time=pl.lit(None, pl.Int64))
    sales = Sales(rows, (3, 4), repeats=True)
    question = Question(np.array([0, -1]), sales.liked[:2], sales.liked, None, 2, [5])
    assert sales.answer(Rule(FAVOURITES), question).lists.tolist() == [[3, 2, 1, -1, -1], [0, 1, 2, 3, -1]]
