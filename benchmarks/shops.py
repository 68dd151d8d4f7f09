"""Generated shops of any size. Users, topics, items and words all have long tails."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks.factors import TOPICS, choices

TOPIC_WORDS, OTHER_WORDS, BRANDS = 20, 20_000, 50
LINES_AN_ORDER, REORDERED, DAYS = 3, 0.2, 730


def products(count: int, seed: int = 0) -> pl.DataFrame:
    """`item_id`, `title` and `brand`."""
    items, random = np.arange(count), np.random.default_rng(seed)
    brands = "b" + pl.Series(random.integers(BRANDS, size=count)).cast(pl.String)
    return pl.DataFrame({"item_id": _ids("i", items), "title": _texts(items, 6, random), "brand": brands})


def reviews(users: int, items: int, rows: int) -> pl.DataFrame:
    """`user_id`, `item_id` and a `text` of twelve words."""
    random = np.random.default_rng(0)
    user, item = choices(users, items, rows, random)
    frame = pl.DataFrame({"user_id": _ids("u", user), "item_id": _ids("i", item), "text": _texts(item, 12, random)})
    return frame.unique(["user_id", "item_id"], keep="first", maintain_order=True)


def orders(users: int, items: int, rows: int) -> pl.DataFrame:
    """`user_id`, `item_id` and `timestamp`. Some lines share a day, and some repeat an item that the user had."""
    random = np.random.default_rng(0)
    user, item = choices(users, items, rows, random)
    by_user = np.argsort(user, kind="stable")
    user, item, lines = user[by_user], item[by_user], np.arange(rows)
    earlier = np.maximum(lines - random.integers(1, 4 * LINES_AN_ORDER, rows), np.searchsorted(user, user))
    item = np.where(random.random(rows) < REORDERED, item[earlier], item)
    order = ((np.diff(user, prepend=-1) > 0) | (random.random(rows) < 1 / LINES_AN_ORDER)).cumsum()
    times = 1_650_000_000 + random.integers(DAYS * 86_400, size=rows + 1)[order]
    return pl.DataFrame({"user_id": _ids("u", user), "item_id": _ids("i", item), "timestamp": times}).sort("timestamp")


def _ids(letter: str, numbers: NDArray[np.int64]) -> pl.Series:
    return letter + pl.Series(numbers).cast(pl.String)


def _texts(items: NDArray[np.int64], length: int, random: np.random.Generator) -> pl.Series:
    """Half of the words belong to the item's topic, and half come from one long tail."""
    shape = len(items), length // 2
    topical = items[:, None] % TOPICS * TOPIC_WORDS + random.integers(TOPIC_WORDS, size=shape)
    words = np.hstack([topical, TOPIC_WORDS * TOPICS + (OTHER_WORDS * random.random(shape) ** 4).astype(int)])
    return _ids("w", words.ravel()).reshape(words.shape).arr.join(" ")
