"""Time and peak memory of the commands on generated data: `python -m benchmarks.scale [--times 0.1 1]`.

At 1, the source has the shape of the paper's Movies and the target that of its Clothes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.table import print_cells
from tdar_tf.data.generated import Shop, generate_reviews

SOURCE, TARGET = (1_700_000, 124_000, 50_000), (90_000, 36_000, 21_500)
# As in Amazon's reviews: about 160 words each, 120 of them distinct, from a vocabulary that follows Zipf's law.
TOPICAL_WORDS, OTHER_WORDS, VOCABULARY = 20, 140, 300_000
COMMANDS = {
    "inspect": "inspect films.csv",
    "train": "train --source films.csv --target music.csv --out run",
    "export": "export run --to model",
    "train, paper preset": "train --source films.csv --target music.csv --out paper --config paper --vectors learned",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", nargs="+", type=float, default=[0.1, 1])
    print_cells(["size", "command", "seconds", "peak GB"])
    for times in parser.parse_args().times:
        with tempfile.TemporaryDirectory() as scratch:
            for shop, shape in (("films", SOURCE), ("music", TARGET)):
                write_reviews(Path(scratch, f"{shop}.csv"), shop, *(round(size * times) for size in shape))
            for name, command in COMMANDS.items():
                print_cells([f"{times:g}", name, *cost(command, scratch)])


def write_reviews(path: Path, shop: Shop, reviews: int, users: int, items: int) -> None:
    random, words = np.random.default_rng(reviews), "w" + pl.Series(range(VOCABULARY)).cast(pl.String)
    frame = generate_reviews(reviews, users, items, shop=shop, words=TOPICAL_WORDS)
    with path.open("wb") as file:
        for some in frame.iter_slices(20_000):
            ranks = (VOCABULARY ** random.random(len(some) * OTHER_WORDS) ** 1.3).astype(np.int32)
            others = words.gather(ranks).reshape((-1, OTHER_WORDS)).arr.join(" ")
            some.with_columns(pl.col("text") + " " + others).write_csv(file, include_header=not file.tell())


def cost(command: str, folder: str) -> list[str]:
    """With a cache of its own, which starts empty."""
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "tdar_tf.cli", *command.split()]
    process = subprocess.Popen(
        arguments, cwd=folder, env=os.environ | {"TDAR_CACHE": tempfile.mkdtemp(dir=folder)}, stdout=sys.stderr
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"tdar {command} failed")
    return [f"{time.perf_counter() - started:.0f}", f"{usage.ru_maxrss / 2**20:.1f}"]


if __name__ == "__main__":
    main()
