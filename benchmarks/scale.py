"""Time and peak memory from generated files to an export: `python -m benchmarks.scale [CASE] [--times 0.1 1]`.

At 1, `orders` has 10 million dated lines, 1 million users and 200,000 titled items. In `reviews`, the source has the
shape of the paper's Movies and the target that of its Clothes.
"""

import argparse
import multiprocessing
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import shops
from benchmarks.commands import Cost, tdar
from benchmarks.table import Row, print_cells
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


def rows(data: Path | None) -> Iterator[Row]:
    tenth, full = (dict(costs("orders", times)) for times in (0.1, 1))
    for size, commands in (("a tenth of the size", tenth), ("10 million orders", full)):
        for name, (seconds, memory) in commands.items():
            yield Row(f"`{name}` on {size}, in {memory:.1f} GiB", seconds, None, None, "s", None)
    small, large = (_together(each.values()) for each in (tenth, full))
    yield Row("10 million orders, from files to an export", large.seconds / 60, None, None, "minutes", 15)
    yield Row("its peak memory", large.gibibytes, None, None, "GiB", 8)
    yield Row("time at ten times the data", large.seconds / small.seconds, None, None, "times", 12)
    yield Row("memory at ten times the data", large.gibibytes / small.gibibytes, None, None, "times", 12)


def _together(commands: Collection[Cost]) -> Cost:
    return Cost(sum(each.seconds for each in commands), max(each.gibibytes for each in commands))


def costs(case: str, times: float) -> Iterator[tuple[str, Cost]]:
    with tempfile.TemporaryDirectory() as scratch:
        # A child starts with its parent's peak memory, so the files are written elsewhere.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_orders if case == "orders" else write_reviews, (Path(scratch), times))
        for name, command in COMMANDS[case].items():
            yield name, tdar(Path(scratch), command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=COMMANDS, default="orders")
    parser.add_argument("--times", nargs="+", type=float, default=[0.1, 1])
    arguments = parser.parse_args()
    print_cells(["size", "command", "seconds", "peak GiB"])
    print_cells(["---"] * 4)
    for times in arguments.times:
        for name, (seconds, memory) in costs(arguments.case, times):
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
