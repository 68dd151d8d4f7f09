import polars as pl
import pytest

from tdar_tf.config import ReadSettings, SplitSettings
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.errors import InputError
from tdar_tf.presets import load_settings


def read(settings=None, **columns):
    return read_domain(pl.DataFrame({"user": "u", **columns}), settings)


def disliked(ratings, settings=None):
    domain, _ = read(settings, item=[f"{place:04}" for place in range(len(ratings))], rating=ratings)
    return sorted({rating for rating, liked in zip(ratings, domain.pairs["liked"], strict=True) if not liked})


@pytest.mark.parametrize(
    ("ratings", "low"),
    [
        ([1, 2, 3, 4, 5], [1, 2]),
        ([0.5, 2.0, 2.5, 5.0], [0.5, 2.0]),
        ([1, 4, 5, 10], [1, 4]),
        ([20, 40, 60, 80, 100], [20, 40]),
        ([1, 2, 3] * 40, [1]),
        ([1, 1], []),
        ([0] * 400 + [4, 5, 10], [4]),
        ([1] * 400 + [-1], [-1]),
        ([-2, 1, 3, 5], [1]),
        ([0, 1], [0]),
        ([-1, 1], [-1]),
        ([True, False], [False]),
        ([-9.5, -2.0, 0.0, 9.0, 99.0], [-9.5, -2.0]),
        ([-1, 0, 3, 9], [3]),
        ([-999, 1, 3, 99], [1]),
        ([2, 3, 4, 5] * 50 + [55], [2]),
        ([1, 1, 2, 3, 70, 4000], []),
        (["4/10", "5/10", "not rated"], ["4/10"]),
        (["2.0 out of 5 stars", "★★☆☆☆", "★★★☆☆", "superb"], ["2.0 out of 5 stars", "★★☆☆☆"]),
    ],
)
def test_the_bottom_two_fifths_of_the_scale_are_not_liked(ratings, low):
    assert disliked(ratings) == low


def test_min_rating_overrides_and_the_paper_likes_every_review():
    assert disliked([-1, 0, 5, 6], ReadSettings(min_rating=6)) == [5]
    paper = load_settings("paper", {"target.min_rating": 4})
    assert (disliked([1, 3, 5], paper.source), disliked([1, 3, 5], paper.target)) == ([], [1, 3])
    assert "1 rows are rated 2 or less of 5: seen, but not liked" in read(item=["a", "b"], stars=[1, 5])[1].lines()


def test_ratings_that_are_no_numbers_are_refused():
    with pytest.raises(InputError, match=r"rating 'good'.*--rating-column"):
        disliked(["good"])


@pytest.mark.parametrize(
    ("rows", "is_liked", "purchases"),
    [
        ({"quantity": [3, -1]}, True, 1),
        ({"quantity": [3, -1, -2]}, False, 2),
        ({"quantity": [-4]}, False, 1),
        ({"quantity": [0]}, False, 1),
        ({"quantity": ["1,000", "(999)"]}, True, 1),
        ({"quantity": [1, -1, 1]}, True, 3),
        ({"quantity": [2, None, -1], "rating": [None, 2, None]}, False, 2),
        ({"quantity": [1, None, -1], "rating": [None, 5, None]}, False, 3),
        ({"event": ["purchase", "refund"], "quantity": [3, None]}, False, 2),
        ({"event": ["purchase", "refund"], "quantity": [3, 1]}, True, 1),
        ({"event": ["Purchase", "purchase", "Refund"]}, True, 2),
        ({"event": ["like", "dislike"]}, False, 2),
    ],
)
def test_a_pair_that_nets_to_nothing_is_not_liked(rows, is_liked, purchases):
    frame = pl.DataFrame({"user": "u", "item": "x", **rows}).with_columns(timestamp=pl.row_index() + 1_700_000_000)
    domain, _ = read_domain(frame.reverse())
    assert (domain.pairs["liked"].to_list(), len(domain.reviews)) == ([is_liked], purchases)


def test_one_of_two_like_orders_is_returned():
    assert read(item="x", order=[1, 2, 3], qty=[1, 1, -1])[0].pairs["liked"].to_list() == [True]


def test_views_are_no_pairs_unless_there_is_nothing_else():
    domain, summary = read(item=["a", "a", "b", "c"], event=["view", "transaction", "add_to_cart", "impression"])
    assert (domain.seen().toarray().tolist(), domain.views["item"].to_list()) == ([[1, 0]], [0, 1])
    assert (summary.views, summary.only_viewed, summary.dropped) == (2, 1, {"a blank event, or one to ignore": 1})
    domain, _ = read(item=["a", "b", "c"], event=["view", "ｖｉｅｗ", None])  # noqa: RUF001
    assert (domain.liked().sum(), len(domain.views)) == (2, 0)


def test_unknown_events_are_listed_and_can_be_named():
    rows = {"item": ["a", "b", "c"], "action": ["peek", "4", "buy"]}
    with pytest.raises(InputError, match=r"'4', 'peek'.*--events"):
        read(**rows)
    with pytest.raises(InputError, match="KIND=MEANING"):
        read(ReadSettings(events="peek=maybe"), **rows)
    assert read(ReadSettings(events="peek=view, 4=purchase"), **rows)[0].liked().toarray().tolist() == [[0, 1, 1]]


@pytest.mark.parametrize("method", ["time", "random"])
def test_neither_a_view_nor_a_return_tells_training_of_what_is_held_out(method):
    day = pl.int_range(30, eager=True)
    bought = pl.DataFrame({"user": "u", "item": day + 10, "event": "buy", "timestamp": 1_700_000_000 + 86_400 * day})
    viewed = bought.with_columns(event=pl.lit("view"), timestamp=pl.col("timestamp") + 1)
    returned = bought[:1].with_columns(event=pl.lit("refund"), timestamp=pl.col("timestamp") + 86_400 * 40)
    split = split_domain(read_domain(pl.concat([bought, viewed, returned]))[0], SplitSettings(method=method))
    assert split.train.views["item"].to_list() == split.train.pairs["item"].to_list()
    assert split.validation.views.is_empty()
    assert method == "random" or split.train.pairs["liked"].all()
