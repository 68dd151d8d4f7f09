"""Seeded reviews with planted tastes, for the demo, tests and benchmarks."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.errors import InputError

Shop = Literal["music", "films"]

_TASTES = {
    "blues": "warm tube vintage soulful gritty slide delta smoky",
    "metal": "heavy loud brutal dark distortion fierce thunder shred",
    "jazz": "smooth mellow swing brass cool improvised lounge midnight",
    "folk": "acoustic gentle wooden rustic ballad campfire honest pastoral",
    "techno": "digital synth pulsing neon futuristic bass robotic club",
    "classical": "elegant orchestral refined baroque graceful concert timeless grand",
    "punk": "raw fast rebel noisy scrappy garage angry basement",
    "reggae": "sunny relaxed island groove dub tropical echo breezy",
}
_KINDS = {
    "music": "guitar amp pedal strings microphone keyboard drum",
    "films": "documentary musical drama biopic comedy thriller western",
}
_FILLER = "the a and it is this very really good great nice for with my love quality price recommend would again"
_BATCH = 100_000


def generate_items(items: int = 200, *, shop: Shop = "music") -> pl.DataFrame:
    """`item_id`, `title` and `description` of the items that `generate_reviews` draws from."""
    number = np.arange(items)
    kinds = _KINDS[shop].split()
    taste = pl.Series(list(_TASTES)).gather(number % len(_TASTES))
    kind = pl.Series(kinds).gather(number % len(kinds))
    title = taste + " " + kind + " " + pl.Series(number).cast(pl.String)
    return pl.DataFrame(
        {
            "item_id": title.str.replace_all(" ", "-"),
            "title": title.str.to_titlecase(),
            "description": pl.Series(list(_TASTES.values())).gather(number % len(_TASTES)),
        }
    )


def generate_reviews(
    reviews: int = 4000,
    users: int = 400,
    items: int = 200,
    *,
    shop: Shop = "music",
    seed: int = 0,
    dates: bool = False,
    words: int = 20,
    niches: int = 1,
) -> pl.DataFrame:
    """`reviews` distinct pairs: `user_id`, `item_id`, `text`, `rating` and, with `dates`, `timestamp`.

    Each user mostly buys items of one taste, and a review's words betray its item's taste. Activity and
    popularity have long tails. Every rating is a like. The two shops share the tastes' words, and no id.
    With several `niches`, a user keeps to one part of their taste's items, which no word betrays.

    >>> generate_reviews(100, 20, 30).columns
    ['user_id', 'item_id', 'text', 'rating']
    """
    if reviews > users * items // 2:
        raise InputError(f"{users} users and {items} items allow at most {users * items // 2} generated reviews.")
    random = np.random.default_rng([seed, list(_KINDS).index(shop)])
    user, item = _draw_pairs(random, reviews, users, items, niches * len(_TASTES))
    to_taste = user % len(_TASTES) == item % len(_TASTES)
    texts = [_write(random, item[start : start + _BATCH], shop, words) for start in range(0, reviews, _BATCH)]
    frame = pl.DataFrame(
        {
            "user_id": f"{shop}-fan-" + pl.Series(user).cast(pl.String),
            "item_id": generate_items(items, shop=shop)["item_id"].gather(item),
            "text": pl.concat(texts),
            "rating": 3 + random.integers(3, size=reviews) * to_taste,
        }
    )
    if dates:
        return frame.with_columns(timestamp=pl.Series(random.integers(1_600_000_000, 1_700_000_000, reviews)))
    return frame


class Shops(NamedTuple):
    """Reviews and items, under the names that `train` gives them."""

    target: pl.DataFrame
    items: pl.DataFrame
    source: pl.DataFrame
    source_items: pl.DataFrame


def generate_shops() -> Shops:
    """A young music shop, and a large one that sells most of the same things under other ids and titles.

    >>> shops = generate_shops()
    >>> shops.items["title"][1], shops.source_items["title"][0]
    ('Metal Amp 1', 'AMP 1 (Metal) - Boxed')
    """
    items, niches = generate_items(480), 10
    words = pl.col("title").str.split(" ").list
    title = pl.format("{} {} ({}) - Boxed", words[1].str.to_uppercase(), words[2], words[0])
    theirs = items.with_row_index().filter(pl.col("index") % 9 > 0)
    theirs = theirs.select("item_id", sku=pl.format("sku-{}", "index"), title=title)
    source = generate_reviews(12_000, 3000, len(items), seed=1, niches=niches)
    source = source.join(theirs, on="item_id", maintain_order="left").select(
        pl.col("user_id").str.replace("music-fan", "customer"), pl.col("sku").alias("item_id"), "text", "rating"
    )
    target = generate_reviews(1500, 600, len(items), niches=niches)
    return Shops(target, items, source, theirs.select(item_id="sku", title="title"))


def _long_tail(random: np.random.Generator, count: int, draws: int, power: float) -> NDArray[np.int64]:
    return (count * random.random(draws) ** power).astype(np.int64)


def _draw_pairs(
    random: np.random.Generator, reviews: int, users: int, items: int, circles: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    keys = np.empty(0, np.int64)
    while len(keys) < reviews:
        user, item = _long_tail(random, users, reviews, 1.5), _long_tail(random, items, reviews, 2.0)
        if not len(keys):
            user[:users] = np.arange(min(users, reviews))
        of_own_taste = item - item % circles + user % circles
        item = np.where((random.random(reviews) < 0.9) & (of_own_taste < items), of_own_taste, item)
        keys = pl.Series(np.concatenate([keys, user * items + item])).unique(maintain_order=True).to_numpy()
    return np.divmod(random.permutation(keys[:reviews]), items)


def _write(random: np.random.Generator, item: NDArray[np.int64], shop: Shop, words: int) -> pl.Series:
    """Filler, with the words of each item's taste, its kind, and a rare model number."""
    kinds, filler = _KINDS[shop].split(), _FILLER.split()
    flavours = [word for name, text in _TASTES.items() for word in (name, *text.split())]
    each = len(flavours) // len(_TASTES)
    shape = (len(item), words)
    choice = np.where(
        random.random(shape) < 0.4,
        (item % len(_TASTES) * each)[:, None] + random.integers(each, size=shape),
        len(flavours) + random.integers(len(filler), size=shape),
    )
    choice[:, -1] = len(flavours) + len(filler) + item % len(kinds)
    chosen = pl.Series([*flavours, *filler, *kinds]).gather(choice.ravel())
    model = pl.Series(np.where(random.random(len(item)) < 0.2, item, -1)).replace(-1, None).cast(pl.String)
    return chosen.reshape(shape).arr.join(" ") + (f" {shop[0]}x" + model).fill_null("")
