import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdar_tf.config import ReadSettings, SplitSettings
from tdar_tf.data.generated import generate_reviews
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.errors import InputError


def split(frame, method="auto", seed=0, repeats=False, min_rating=None):
    domain, _ = read_domain(frame, ReadSettings(min_rating=min_rating), sequence_tokens=2)
    return split_domain(domain, SplitSettings(method=method), seed, repeats)


def pairs(domain):
    return set(domain.pairs.select("user", "item").rows())


def messy_rows(seed):
    """Repeated pairs, shared moments and missing dates. Each row's text is a word of its own."""
    random = np.random.default_rng(seed)
    frame = pl.DataFrame({name: random.integers(size, size=150) for name, size in [("user", 20), ("item", 15)]})
    return frame.with_columns(
        text=pl.Series([f"row{row}" for row in range(150)]),
        rating=random.integers(1, 6, 150),
        time=pl.Series(random.integers(30, size=150)).replace(0, None),
        split=random.choice(["train", "train", "Valid", "test", ""], 150),
    )


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**16), st.sampled_from(["random", "time", "column"]))
def test_parts_divide_the_pairs_and_held_out_rows_leave_no_trace(seed, method):
    frame = messy_rows(seed)
    train, validation, test, _ = split(frame, method, seed, min_rating=2)
    every = pairs(read_domain(frame)[0])
    assert pairs(train) | pairs(validation) | pairs(test) == every
    assert len(train.pairs) + len(validation.pairs) + len(test.pairs) == len(every)
    assert validation.terms.is_empty()
    assert test.review_words.nnz == 0

    trained = pl.col("text").is_in(train.terms.implode())
    if method == "time":
        assert frame.filter(trained)["time"].max() < frame.filter(~trained)["time"].min()
        assert validation.reviews["time"].max() < test.reviews["time"].min()
    if method == "column":
        assert set(frame.filter(trained)["split"]) <= {"train", ""}
        assert "train" not in frame.filter(~trained)["split"]
    changed = frame.with_columns(
        text=pl.when(trained).then("text").otherwise(pl.lit("aaa secret")),
        rating=pl.when(trained).then("rating").otherwise(6 - pl.col("rating")),
    )
    assert split(changed.reverse(), method, seed, min_rating=2).train.fingerprint() == train.fingerprint()


def test_a_random_split_has_its_shares_and_follows_the_seed():
    frame = generate_reviews(200, 30, 30)
    first, again, other = (split(frame, seed=seed) for seed in (0, 0, 1))
    assert ([len(part.pairs) for part in first[:3]], first.method) == ([160, 20, 20], "random")
    assert pairs(first.test) == pairs(again.test) != pairs(other.test)


@pytest.mark.parametrize(
    ("time", "method"),
    [
        (pl.col("timestamp"), "time"),
        (pl.when(pl.int_range(200) % 2 == 0).then("timestamp"), "time"),
        (pl.when(pl.int_range(200) < 5).then("timestamp"), "random"),
        (pl.lit(1_700_000_000), "random"),
        (pl.lit(None), "random"),
    ],
)
def test_dates_decide_where_they_can(time, method):
    assert split(generate_reviews(200, 30, 30, dates=True).with_columns(timestamp=time)).method == method


def test_a_pair_bought_again_is_held_out_only_with_repeats():
    frame = pl.DataFrame({"user": "a", "item": [*range(20), 0], "time": range(21), "text": ["early"] * 20 + ["late"]})
    once, again = split(frame), split(frame, repeats=True)
    assert pairs(again.test) - pairs(once.test) == {(0, 0)}
    assert again.train.fingerprint() == once.train.fingerprint()
    assert once.train.terms.to_list() == ["early"]


def test_a_column_without_validation_rows_gives_some_from_train():
    parts = split(pl.DataFrame({"user": "a", "item": range(25), "split": ["train"] * 20 + ["test"] * 5}))
    assert ([len(part.pairs) for part in parts[:3]], parts.method) == ([18, 2, 5], "column")


@pytest.mark.parametrize(
    ("rows", "columns", "method", "message"),
    [
        (9, {}, "auto", "too small to split: it has 9"),
        (20, {}, "time", "no row has a date"),
        (20, {}, "column", "no row has a `split`"),
        (20, {"time": 5}, "time", "no liked pair for train"),
        (20, {"split": "train"}, "auto", "no liked pair for test"),
    ],
)
def test_refusals(rows, columns, method, message):
    with pytest.raises(InputError, match=message):
        split(pl.DataFrame({"user": "a", "item": range(rows), **columns}), method)
