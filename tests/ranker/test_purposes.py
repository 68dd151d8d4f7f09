"""Free text, "like this", "bought with this" and reasons, on a small shop whose right answers are planted."""

from itertools import product

import numpy as np
import polars as pl
import pytest
import tensorflow as tf

from tdar_tf.cache import Workspace
from tdar_tf.data.generated import generate_reviews
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.presets import load_settings
from tdar_tf.ranker.examples import query_of
from tdar_tf.ranker.linear import fit_linear
from tdar_tf.ranker.matrices import diagonal, entries
from tdar_tf.ranker.model import EMPTY
from tdar_tf.ranker.scorer import Head, RankerScorer, Weights
from tdar_tf.ranker.signal import Fact, Neighbours, Vectors
from tdar_tf.recipes.fit import fit
from tdar_tf.retrieval import frames
from tdar_tf.retrieval.query import BOUGHT_WITH, LIKE_THIS, NO_ITEM

COLOURS = ["red", "green", "pink", "ivory", "black", "gold"]
# An order holds the two things of one pair, in the customer's own colour.
PAIRS = [("teapot", "mug"), ("lamp", "bulb"), ("pen", "notebook"), ("candle", "lantern"), ("alarm clock", "pillow")]
SOLD = [f"{colour} {thing}" for colour, pair in product(COLOURS, PAIRS) for thing in pair]
NEW, CRAZE = ["blue alarm clock", "vexillum"], "fidget spinner"


@pytest.fixture(scope="module")
def shop(tiny_config, tmp_path_factory):
    rng, rows = np.random.default_rng(0), []
    for order in range(1200):
        user = rng.integers(240)
        basket = [f"{COLOURS[user % len(COLOURS)]} {thing}" for thing in PAIRS[rng.integers(len(PAIRS))]]
        basket += [CRAZE] * (order > 800 and rng.random() < 0.5)
        rows += [(f"u{user}", item, 1_600_000_000 + order * 30_000) for item in basket]
    orders = pl.DataFrame(rows, ["user_id", "item_id", "timestamp"], orient="row")
    ids = [*SOLD, *NEW, CRAZE]
    items = pl.DataFrame(
        {"item_id": ids, "title": ids, "description": ["A gift with a box"] * 10 + [""] * (len(ids) - 10)}
    )
    settings = load_settings(tiny_config, {"repeats": True})
    split = split_domain(read_domain(orders, items=items)[0], repeats=True)
    fitted = fit(settings, split.train, split.validation, None, Workspace(tmp_path_factory.mktemp("shop")))
    return fitted.recommender(split.train, settings)


def listed(frame):
    return frame["item_id"].to_list()


def test_a_word_that_one_unsold_item_has_finds_it_first_for_everyone(shop):
    users = ["", *shop.catalogue.user_ids]
    assert set(listed(frames.recommend(shop, users, text="vexillum", k=1))) == {"vexillum"}


def test_a_title_finds_its_item_before_those_that_have_only_some_of_its_words(shop):
    for title in SOLD[::7]:
        assert listed(frames.recommend(shop, ["", "u0", "u1"], text=title, k=1)) == [title] * 3


def test_the_matches_come_first_in_the_persons_own_order(shop):
    found = frames.recommend(shop, history={colour: [f"{colour} lamp"] for colour in COLOURS}, text="mugs", k=6)
    assert found["item_id"].str.ends_with(" mug").all()
    assert listed(found.filter(rank=1)) == [f"{colour} mug" for colour in COLOURS]


def test_a_filter_spares_the_scoring_of_other_items_and_changes_no_score(shop):
    users, scorer = np.arange(5, dtype=np.int32), shop.scorer
    query, flags = query_of(users, shop.catalogue.liked()[users], True), np.arange(-1, scorer.item_count) % 7 == 0
    whole, narrow = scorer.candidates(query, 16), scorer.eligible_candidates(query, 16, flags)
    for user in users:
        expected, found = (
            {item: score for item, score in zip(*(part[user].numpy() for part in each), strict=True) if flags[item + 1]}
            for each in (whole, narrow)
        )
        assert found == pytest.approx(expected, abs=1e-4)
    assert 0 < np.count_nonzero(narrow[0] >= 0) < np.count_nonzero(whole[0] >= 0) / 4


def test_like_this_is_about_the_item(shop):
    assert frames.similar(shop, ["blue alarm clock"], 3)["item_id"].str.ends_with("alarm clock").all()
    assert "blue alarm clock" in listed(frames.similar(shop, ["red alarm clock"], 15))
    assert CRAZE not in listed(frames.similar(shop, SOLD, 5))


def test_bought_with_finds_the_rest_of_the_order(shop):
    baskets = {item: [item] for item in SOLD[::2]}
    assert listed(frames.bought_with(shop, baskets, 1)) == SOLD[1::2]


def test_a_reason_names_the_item_that_goes_with_it(shop):
    (reason,) = frames.recommend(
        shop, history=["green lamp", "red teapot", "gold pen"], allow=["red mug"], reasons=True
    ).to_dicts()
    assert (reason["because"], reason["words"][0]) == ("red teapot", "red")


def test_a_craze_is_there_as_a_bestseller(shop):
    reasons = frames.recommend(shop, history={item: [item] for item in SOLD[::9]}, allow=[CRAZE], reasons=True)
    assert reasons["bestseller"].all()


def test_the_requests_words_come_first_and_function_words_never(shop):
    asked = {"history": ["red teapot"], "allow": ["red mug"], "reasons": True}
    words = frames.recommend(shop, text="a mug with", **asked)["words"][0].to_list()
    assert words[0] == "mug"
    assert set(words[1:]) == {"red", "gift", "box"}


def test_near_duplicates_have_the_highest_likeness(shop):
    places = [shop.catalogue.item_ids.index_of(item) for item in ("red alarm clock", "blue alarm clock", "gold bulb")]
    clock, other_clock, bulb = shop.scorer.likeness_vectors(tf.constant(places)).numpy()
    assert clock @ clock == pytest.approx(1, abs=1e-5)
    assert clock @ other_clock > clock @ bulb + 0.3


@pytest.fixture(scope="module")
def toy():
    """Item 0 leads to item 2, item 1 more weakly, and item 3 sells far more than the others."""
    signals = [
        Fact("sales", np.array([0, 0, 0, 5.0])),
        Neighbours("steps", entries([0, 1, 1], [2, 2, 3], [4, 1, 0.5], (4, 4))),
        Vectors("taste", np.eye(4, dtype=np.float32)),
    ]
    shapes = (1, 3), (1, 3), (3, 1), (3, 0), (1, 0), (0, 1)
    head = Head.linear(np.ones(3, np.float32), Weights(*(np.zeros(shape, np.float32) for shape in shapes)))
    histories = entries([0, 0, 1], [0, 1, 1], np.ones(3), (3, 4))
    return signals, head, query_of(np.full(3, -1, np.int32), histories, False), tf.constant([[2, 3]] * 3)


def test_the_strongest_item_is_the_one_whose_loss_costs_most(toy):
    signals, head, query, items = toy
    because = RankerScorer.of(signals, head).strongest_item(query, items)
    assert because.numpy().tolist() == [[0, NO_ITEM], [1, NO_ITEM], [NO_ITEM, NO_ITEM]]


def test_a_scorer_with_only_the_persons_weights_answers_everything_with_them(toy):
    signals, head, query, items = toy
    scorer = RankerScorer.of(signals, head)
    for purpose in (LIKE_THIS, BOUGHT_WITH):
        asked = query._replace(purpose=tf.fill([3], purpose))
        np.testing.assert_array_equal(scorer.score(asked, items), scorer.score(query, items))
    assert (scorer.shared_words(query, items, 2).numpy() == -1).all()


def test_text_adds_its_weight_to_a_match_and_changes_no_other_score(toy):
    signals, head, query, items = toy
    text = [Neighbours("asked", entries([0], [3], [1], (1, 4)), origin="request", logarithmic=False, prior=7)]
    plain, scorer = RankerScorer.of(signals, head).score(query, items), RankerScorer.of(signals, head, text=text)
    asked = query._replace(words=tf.ragged.constant([[], [0], []], tf.int32))
    np.testing.assert_allclose(scorer.score(asked, items) - plain, [[0, 0], [0, 7], [0, 0]], atol=1e-6)


def test_the_linear_fit_finds_the_weights_that_made_the_choices():
    rng = np.random.default_rng(0)
    values, fixed = rng.normal(size=(4000, 6, 3)).astype(np.float32), rng.normal(size=(4000, 6)).astype(np.float32)
    offsets = np.tile(np.float32([0, 0, 0, 0, 0, EMPTY]), (4000, 1))
    chosen = (values @ [2, 0.5, -1] + fixed + offsets + rng.gumbel(size=fixed.shape)).argmax(axis=1)
    labels = np.eye(6, dtype=np.float32)[chosen]
    assert fit_linear(values, labels, offsets, np.ones(3), 0.01, fixed)[2] == 0
    np.testing.assert_allclose(
        fit_linear(values * np.float32([1, 1, -1]), labels, offsets, np.ones(3), 0.01, fixed), [2, 0.5, 1], atol=0.1
    )


def test_without_any_text_like_this_follows_the_customers(tiny_config, tmp_path):
    split = split_domain(read_domain(generate_reviews(1500, 200, 64).drop("text"))[0])
    scorer = fit(load_settings(tiny_config), split.train, split.validation, None, Workspace(tmp_path)).scorer
    count, tastes = scorer.item_count, split.train.item_ids.str.extract("^([a-z]+)").to_numpy()
    query = query_of(np.full(count, -1, np.int32), diagonal(np.ones(count)), False)
    scores = scorer.score(
        query._replace(purpose=tf.fill([count], LIKE_THIS)), tf.tile(tf.range(count)[None], [count, 1])
    )
    nearest = (scores.numpy() - 1000 * np.eye(count)).argmax(axis=1)
    assert (tastes[nearest] == tastes).mean() > 0.9
