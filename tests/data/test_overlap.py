import numpy as np
import polars as pl
import pytest

from tdar_tf.cache import Workspace
from tdar_tf.data.generated import generate_reviews
from tdar_tf.data.overlap import without_copies
from tdar_tf.data.reading import read_domain
from tdar_tf.presets import load_settings
from tdar_tf.runs.inputs import read_inputs

TARGET = generate_reviews(300, 40, 30, dates=True)
FILMS = generate_reviews(500, 50, 40, shop="films", dates=True)


def copies(source, target):
    return without_copies(read_domain(source)[0], read_domain(target)[0])[1]


def numbered(seed, pairs=3000):
    random = np.random.default_rng(seed)
    user, item = ((200 * random.random(pairs) ** 2).astype(int) for _ in range(2))
    day = random.integers(19_000, 19_300, pairs)
    return pl.DataFrame({"user": user, "item": item, "timestamp": day * 86_400}).unique(
        ["user", "item"], maintain_order=True
    )


def test_a_review_is_known_by_its_words_under_other_ids():
    renamed = TARGET[:20].with_columns(pl.col("user_id", "item_id") + "x", pl.col("text").str.to_uppercase())
    assert copies(pl.concat([FILMS, renamed.select(FILMS.columns)]), TARGET) == 20
    assert copies(*(shop.with_columns(text=pl.lit("five stars")) for shop in (FILMS, TARGET))) == 0


@pytest.mark.parametrize("columns", [["user", "item"], ["user", "item", "timestamp"]])
def test_numbered_ids_tell_a_copy_only_beyond_chance(columns):
    target, other = numbered(0).select(columns), numbered(1).select(columns)
    assert len(target.join(other, on=["user", "item"])) > 300
    assert copies(other, target) == 0
    assert copies(pl.concat([other, target]), target) >= len(target)


def test_a_few_copies_are_known_by_their_dates_or_their_names():
    target = numbered(0)
    assert copies(pl.concat([target[:3], numbered(1).with_columns(pl.col("user") + 500)]), target) == 3
    named = pl.DataFrame({"user": ["ann", "bob"], "item": ["pen", "ink"]})
    assert copies(named[:1], named) == 1


def test_a_source_with_no_copy_keeps_its_fingerprint_and_one_of_only_copies_is_not_used(tmp_path):
    given = None, load_settings(), Workspace(tmp_path)
    assert read_inputs(TARGET, FILMS, *given).source.fingerprint() == read_domain(FILMS)[0].fingerprint()
    inputs = read_inputs(TARGET, TARGET, *given)
    assert inputs.source is None
    assert "300 rows are copies of the target's, and are left out" in inputs.summaries["source"].lines()
