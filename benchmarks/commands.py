"""Commands as a user runs them: each in a process of its own, with a cache that starts empty."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gibibytes: float


def tdar(folder: Path, command: str, *arguments: str | Path) -> Cost:
    return python(folder, "-m", "tdar_tf.cli", *command.split(), *arguments)


def python(folder: Path, *arguments: str | Path) -> Cost:
    """The wall time and the peak memory. What it prints is shown only if it fails."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as output:
        started, environment = time.perf_counter(), os.environ | {"TDAR_CACHE": cache}
        with subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=output, stderr=output
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            raise RuntimeError(f"{arguments} failed:\n{output.read().decode()}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 2**20)
