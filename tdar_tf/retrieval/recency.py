"""What sells now: likes that fade with age, and how fast they should."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.data.domain import Domain

DAY = 86_400
HALF_LIVES = (365, 90, 30, 14, 7, 3, 1)
FEWEST_STRANGERS = 50
# Longer than a usual list, since the choice between close half-lives is then less of a lottery.
JUDGED_LENGTH = 30
# Keeps the all-time order among the likes that have faded to nothing.
_FAINTEST = 1e-4


def latest_pairs(domain: Domain) -> pl.DataFrame:
    """`user`, `item`, `liked`, and the dates of each pair's first and latest row as `first_time` and `time`."""
    latest = domain.reviews.group_by("pair").agg(pl.col("time").max()).sort("pair")["time"]
    return domain.pairs.select("user", "item", "liked", first_time="time", time=latest)


def faded_likes(pairs: pl.DataFrame, of: str, count: int, half_life: float | None) -> NDArray[np.float32]:
    """The likes of each "user" or "item". One counts half after `half_life` days, or always in full for None."""
    liked, weights = pairs.filter("liked"), None
    if half_life is not None and "time" in liked.columns and liked["time"].count():
        age = (pl.col("time").max() - pl.col("time")) / DAY
        weights = liked.select((0.5 ** (age / half_life)).fill_null(0).clip(_FAINTEST)).to_series().to_numpy()
    return np.bincount(liked[of].to_numpy(), weights, count).astype(np.float32)


def choose_half_life(train: Domain, validation: Domain) -> int | None:
    """The days whose bestsellers best foretell what new users, or all if those are few, liked in `validation`.

    None stands for all-time counts. Rows that did not come after the training rows can speak for nothing else.
    """
    pairs, later = latest_pairs(train), validation.pairs.filter("liked")
    if not pairs["time"].count() or not later["time"].count() or (later["time"] < pairs["time"].quantile(0.9)).any():
        return None
    strangers = later.join(pairs.filter("liked"), on="user", how="anti")
    if strangers["user"].n_unique() >= FEWEST_STRANGERS:
        later = strangers
    # As in NDCG, a user's likes are worth about as much together however many there are.
    discounts = 1 / np.log2(np.arange(min(JUDGED_LENGTH, train.item_count)) + 2)
    lengths = later.select(pl.len().over("user").clip(upper_bound=len(discounts))).to_series().to_numpy()
    gains = np.bincount(later["item"].to_numpy(), 1 / discounts.cumsum()[lengths - 1], train.item_count)

    def quality(half_life: int | None) -> float:
        order = np.argsort(-faded_likes(pairs, "item", train.item_count, half_life), kind="stable")
        return float(gains[order[: len(discounts)]] @ discounts)

    return max((None, *HALF_LIVES), key=quality)
