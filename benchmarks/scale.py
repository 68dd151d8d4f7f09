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

from benchmarks.table import print_cells
from tdar_tf.data.generated import generate_reviews

SOURCE, TARGET = (1_700_000, 124_000, 50_000), (90_000, 36_000, 21_500)
WORDS = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", nargs="+", type=float, default=[0.1, 1])
    print_cells(["size", "command", "seconds", "peak GB"])
    for times in parser.parse_args().times:
        with tempfile.TemporaryDirectory() as scratch:
            for shop, shape in (("films", SOURCE), ("music", TARGET)):
                sizes = (round(size * times) for size in shape)
                generate_reviews(*sizes, shop=shop, words=WORDS).write_csv(Path(scratch, f"{shop}.csv"))
            for command in (
                "inspect films.csv",
                "train --source films.csv --target music.csv --out run",
                "export run --to model",
            ):
                print_cells([f"{times:g}", command.split()[0], *cost(command, scratch)])


def cost(command: str, folder: str) -> list[str]:
    """With an empty cache."""
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "tdar_tf.cli", *command.split()]
    process = subprocess.Popen(arguments, cwd=folder, env=os.environ | {"TDAR_CACHE": "cache"}, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"tdar {command} failed")
    return [f"{time.perf_counter() - started:.0f}", f"{usage.ru_maxrss / 2**20:.1f}"]


if __name__ == "__main__":
    main()
