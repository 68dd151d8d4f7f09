"""Time and peak memory from generated files to an export: `python -m benchmarks.scale [CASE] [--times 0.1 1]`.

At 1, `orders` has 10 million dated lines, 1 million users and 200,000 titled items. In `reviews`, the source has the
shape of the paper's Movies and the target that of its Clothes.
"""

import argparse
import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import shops
from benchmarks.commands import tdar
from benchmarks.table import print_cells
from tdar_tf.data.generated import generate_reviews

ORDERS = 1_000_000, 200_000, 10_000_000
REVIEWS = {"films": (1_700_000, 124_000, 50_000), "music": (90_000, 36_000, 21_500)}
# As in Amazon's reviews: about 160 words each, 120 of them distinct, from a vocabulary that follows Zipf's law.
TOPICAL_WORDS, OTHER_WORDS, VOCABULARY = 20, 140, 300_000
COMMANDS = {
    "orders": {
        "train": "train --target orders.csv --items items.csv --encoder none --set repeats=true --out run",
        "export": "export run --to model",
    },
    "reviews": {
        "inspect": "inspect films.csv",
        "train": "train --source films.csv --target music.csv --out run",
        "export": "export run --to model",
        "train, paper": "train --source films.csv --target music.csv --out paper --config paper --vectors learned",
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=COMMANDS, default="orders")
    parser.add_argument("--times", nargs="+", type=float, default=[0.1, 1])
    arguments = parser.parse_args()
    print_cells(["size", "command", "seconds", "peak GiB"])
    print_cells(["---"] * 4)
    for times in arguments.times:
        with tempfile.TemporaryDirectory() as scratch:
            # A child starts with its parent's peak memory, so the files are written elsewhere.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(write_orders if arguments.case == "orders" else write_reviews, (Path(scratch), times))
            for name, command in COMMANDS[arguments.case].items():
                seconds, memory = tdar(Path(scratch), command)
                print_cells([f"{times:g}", name, f"{seconds:.0f}", f"{memory:.1f}"])


def write_orders(folder: Path, times: float) -> None:
    users, items, rows = (round(size * times) for size in ORDERS)
    shops.orders(users, items, rows).write_csv(folder / "orders.csv")
    shops.products(items).write_csv(folder / "items.csv")


def write_reviews(folder: Path, times: float) -> None:
    random, words = np.random.default_rng(0), "w" + pl.Series(range(VOCABULARY)).cast(pl.String)
    for shop, shape in REVIEWS.items():
        frame = generate_reviews(*(round(size * times) for size in shape), shop=shop, words=TOPICAL_WORDS)
        with (folder / f"{shop}.csv").open("wb") as file:
            for some in frame.iter_slices(20_000):
                ranks = (VOCABULARY ** random.random(len(some) * OTHER_WORDS) ** 1.3).astype(np.int32)
                others = words.gather(ranks).reshape((-1, OTHER_WORDS)).arr.join(" ")
                some.with_columns(pl.col("text") + " " + others).write_csv(file, include_header=not file.tell())


if __name__ == "__main__":
    main()
