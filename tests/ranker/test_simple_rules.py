"""Where one thing alone matters, the ranker is not behind the rule that knows it. These use the default sizes."""

import numpy as np
import pytest

from tdar_tf.retrieval import frames
from tests.ranker.shops import DAY, Shop, frame, titled

# The rule is the best that there is for its data, so the ranker can only draw with it, give or take the sample's luck.
LEVEL = 0.95
USERS, ITEMS = 300, 120
THINGS = ["teapot", "lamp", "notebook", "candle", "pillow", "kettle", "blanket", "vase", "clock", "mirror"]
STYLES = ["red", "green", "pink", "ivory", "black", "gold", "small", "large", "rustic", "modern", "striped", "plain"]


def fit(rows, items=None, **changes):
    return Shop.fit(rows, items, config=None, ranker__examples=3000, **changes)


def long_tail(rng, count):
    chances = rng.permutation(1 / np.arange(2, ITEMS + 2))
    return rng.choice(ITEMS, count, p=chances / chances.sum())


def test_where_only_popularity_matters():
    rng = np.random.default_rng(0)
    shop = fit(frame(rng.integers(2 * USERS, size=4000), long_tail(rng, 4000)))
    assert shop.ndcg(shop.scores()) > LEVEL * shop.ndcg(shop.split.train.liked().sum(axis=0))


def test_where_only_recency_matters():
    """Each item sells from its launch on, less and less."""
    rng = np.random.default_rng(0)
    launch, items = rng.uniform(-40, 300, ITEMS), rng.integers(ITEMS, size=5000)
    days = (launch[items] + rng.exponential(60, len(items))).astype(int)
    kept = (days >= 0) & (days < 330)
    shop = fit(frame(rng.integers(2 * USERS, size=kept.sum()), items[kept], days[kept]))
    rows = shop.split.train.rows()
    ages = (rows["time"].max() - rows["time"]).to_numpy() / DAY
    lately, ever = (np.bincount(rows["item"], 0.5 ** (ages / days), shop.split.train.item_count) for days in (14, 1e9))
    assert shop.ndcg(shop.scores()) > LEVEL * shop.ndcg(lately) > 1.5 * shop.ndcg(ever)


@pytest.fixture(scope="module")
def grocer():
    """Everyone keeps buying a few staples of their own."""
    rng = np.random.default_rng(0)
    staples, users = rng.integers(ITEMS, size=(USERS // 2, 8)), rng.integers(USERS // 2, size=4000)
    items = staples[users, np.minimum(rng.geometric(0.35, len(users)), 8) - 1]
    return fit(frame(users, items, rng.integers(300, size=len(users))), repeats=True)


def test_where_only_reordering_matters(grocer):
    rows, counts = grocer.split.train.rows(), np.zeros(grocer.split.train.liked().shape)
    np.add.at(counts, (rows["user"], rows["item"]), 1)
    assert grocer.ndcg(grocer.scores()) > LEVEL * grocer.ndcg(counts)


def test_a_purchase_sent_as_history_counts_at_once(grocer):
    recommender = grocer.recommender()
    last = frames.recommend(recommender, ["u001"], k=ITEMS)["item_id"][-1]
    for users in (["u001"], None):
        assert last in frames.recommend(recommender, users, history=[last])["item_id"]


@pytest.fixture(scope="module")
def gift_shop():
    """Everyone wants one kind of thing. A fifth of the items come on sale only after the training rows."""
    rng = np.random.default_rng(0)
    users = rng.integers(USERS, size=2000)
    items = users % len(THINGS) + len(THINGS) * rng.integers(len(STYLES), size=len(users))
    later, new = rng.random(len(users)) < 0.3, (items // len(THINGS) + items) % 5 == 0
    rows = frame(users, items, split=np.where(later, "test", "train")).filter(later | ~new)
    return fit(rows, titled([f"{style} {thing}" for style in STYLES for thing in THINGS]))


def test_where_only_titles_matter(gift_shop):
    train = gift_shop.split.train
    words = train.item_words.toarray()
    assert gift_shop.ndcg(gift_shop.scores()) > LEVEL * gift_shop.ndcg(train.liked() @ words @ words.T) > 0.3


def test_every_new_product_reaches_ordinary_lists(gift_shop):
    train = gift_shop.split.train
    new = train.item_ids.filter(train.liked().sum(axis=0) == 0)
    lists = frames.recommend(gift_shop.recommender(), train.user_ids.head(100))
    assert len(new) == ITEMS // 5
    assert set(new) <= set(lists["item_id"])


def test_a_new_product_is_among_the_items_like_an_old_one_and_has_its_own(gift_shop):
    """The red teapot is new, and the green one is not."""
    for asked, expected in (("i010", "red teapot"), ("i000", "green teapot")):
        assert expected in frames.similar(gift_shop.recommender(), [asked], 2 * len(STYLES))["title"]
