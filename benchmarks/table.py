"""One row of the speed table, and the clock behind it."""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """Our figure beside its baseline's. Both are costs in `unit`, such as seconds, so less is better.

    `target` is the speed-up to reach; in a row with no baseline it is the cost to stay under.
    """

    work: str
    ours: float
    baseline_name: str | None
    baseline: float | None
    unit: str
    target: float | None

    def cells(self) -> list[str]:
        ours = f"{self.ours:.3g} {self.unit}"
        if self.baseline is None:
            goal = "" if self.target is None else f"≤ {self.target:g} {self.unit}"
            return [self.work, ours, "", "", goal, self._verdict(self.target is not None and self.ours <= self.target)]
        ratio = self.baseline / self.ours
        baseline = f"{self.baseline:.3g} {self.unit} ({self.baseline_name})"
        goal = "" if self.target is None else f"{self.target:.3g}x"
        met = self.target is not None and ratio >= self.target
        return [self.work, ours, baseline, f"{ratio:.{1 if ratio >= 0.5 else 2}f}x", goal, self._verdict(met)]

    def _verdict(self, met: bool) -> str:
        return "" if self.target is None else "yes" if met else "no"


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The fewest seconds that `work` took, after one call to warm up."""
    work()
    return min(timed(work) for _ in range(repeats))


def print_cells(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_part(part: str, data: Path | None) -> None:
    for row in importlib.import_module(f"benchmarks.{part}").rows(data):
        print_cells(row.cells())
