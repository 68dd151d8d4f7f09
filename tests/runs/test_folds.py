import numpy as np
import polars as pl
import pytest

import tdar_tf as tdar
from tdar_tf.config import SplitSettings
from tdar_tf.data.reading import read_domain
from tdar_tf.data.splitting import split_domain
from tdar_tf.presets import load_settings
from tdar_tf.recipes.folds import asks_about_the_future, folds
from tdar_tf.signals.rows import Rows


@pytest.fixture(scope="module")
def cinema():
    """People see the films of the moment. The old classics have the most viewers, but none of late."""
    rng, days = np.random.default_rng(0), np.arange(3000) // 10
    films = np.where(days < 100, rng.integers(12, size=3000), days // 5 + rng.integers(20, size=3000))
    viewings = {"user_id": rng.integers(300, size=3000), "item_id": films, "timestamp": 1_600_000_000 + 86_400 * days}
    return pl.DataFrame(viewings).unique(["user_id", "item_id"], keep="first")


def test_only_a_split_by_time_asks_about_the_future(cinema):
    def asks(rows, method):
        split = split_domain(read_domain(rows)[0], SplitSettings(method=method))
        return asks_about_the_future(split.train, split.validation)

    assert asks(cinema, "auto")
    assert not asks(cinema, "random")
    assert not asks(cinema.drop("timestamp"), "auto")


def test_a_period_is_read_from_its_past_alone_and_random_parts_see_no_dates(cinema):
    domain, settings = read_domain(cinema)[0], load_settings()
    rows = Rows.from_domain(domain, domain.terms, dated=True)
    time_of = dict(zip(zip(rows.users, rows.items, strict=True), rows.times, strict=True))
    found = list(folds(rows, settings, np.random.default_rng(0)))
    assert len(found) == 2 * settings.signals.folds
    for period in found[: settings.signals.folds]:
        assert period.rows.times.max() < min(time_of[pair] for pair in zip(period.users, period.items, strict=True))
    assert not any(part.rows.ages.any() for part in found[settings.signals.folds :])


def test_dates_bring_what_is_in_demand_now_to_the_top(cinema, tiny_config, tmp_path):
    def newest_share(**settings):
        run = tdar.train(cinema, config=tiny_config, settings=settings, out=tmp_path / str(len(settings)))
        return (run.recommend(run.served.catalogue.user_ids, k=5)["item_id"].cast(int) >= 50).mean()

    assert newest_share() > 0.8 > 0.2 > newest_share(**{"signals.without": "time"})
