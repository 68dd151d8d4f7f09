import polars as pl
import pytest

from tdar_tf.config import ReadSettings, SplitSettings
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.retrieval import frames
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.popularity import PopularityScorer
from tdar_tf.retrieval.recency import DAY, choose_half_life
from tdar_tf.retrieval.recommender import Recommender


def shop(*sales):
    """Each sale is an item and a day, and has a buyer of its own."""
    items, days = zip(*sales, strict=True)
    rows = {"user_id": [f"u{row}" for row in range(len(items))], "item_id": items}
    return read_domain(pl.DataFrame(rows | {"timestamp": [1_700_000_000 + day * DAY for day in days]}), ReadSettings())[
        0
    ]


def strangers_first(catalogue):
    return frames.recommend(Recommender(PopularityScorer(catalogue.popularity), catalogue), k=1)["item_id"].item()


def test_strangers_get_what_sells_now_if_validation_says_so():
    domain = shop(*(("old" if day < 130 else "now", day) for day in range(200)))
    split = split_domain(domain, SplitSettings(method="time"))
    half_life = choose_half_life(split.train, split.validation)
    assert strangers_first(Catalogue.from_domain(split.train, half_life=half_life)) == "now"
    assert strangers_first(Catalogue.from_domain(split.train)) == "old"
    assert choose_half_life(*split_domain(domain, SplitSettings(method="random"))[:2]) is None


def test_a_passing_fad_leaves_the_all_time_counts():
    domain = shop(*(("fad" if 150 <= day < 160 else "staple", day) for day in range(200)))
    assert choose_half_life(*split_domain(domain, SplitSettings(method="time"))[:2]) is None


@pytest.mark.parametrize(("last_day", "new"), [(400, ["false", "true", "true"]), (20, ["false", "false", "true"])])
def test_an_item_is_new_if_it_was_first_sold_lately(last_day, new):
    domain = shop(("a", 0), ("a", last_day), ("b", last_day - 10), ("c", last_day))
    assert Catalogue.from_domain(domain).all_attributes()["new"].to_list() == new
