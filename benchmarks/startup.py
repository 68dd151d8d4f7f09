"""How soon the command answers when there is no work to do."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.table import Row, best_time

CASES = {
    "`tdar --help`": (["--help"], 0),
    "a mistyped option": (["train", "--targt", "shop.csv"], 2),
    "a missing file": (["train", "--target", "missing.csv", "--out", "run"], 2),
}


def rows(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for work, (arguments, status) in CASES.items():
            yield Row(work, best_time(partial(_tdar, arguments, status, folder), 5), None, None, "s", 0.5)


def _tdar(arguments: list[str], status: int, folder: str) -> None:
    done = subprocess.run([Path(sys.executable).with_name("tdar"), *arguments], cwd=folder, capture_output=True)
    if done.returncode != status:
        raise RuntimeError(f"Expected exit status {status}, got {done.returncode}: {done.stderr.decode()}")
