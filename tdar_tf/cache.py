"""Stages of work, keyed by their inputs' content. Their folders are both the cache and the point to resume from."""

import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from tdar_tf.data.files import cache_folder
from tdar_tf.digests import checksums, code_digest, digest
from tdar_tf.disk import rename_whole
from tdar_tf.training.cluster import worker_count

logger = logging.getLogger(__name__)

# The source's draws never follow --seed, or its work could not be shared between runs.
SOURCE_SEED = 0
CACHE_BYTES = 10 * 2**30
# A command that is still running may read an entry long after it looked it up.
_IN_USE_SECONDS = 24 * 3600
_CHECKSUMS = "checksums.json"


@dataclass(frozen=True)
class Stage:
    """A finished stage. A later one names it among its inputs."""

    key: str
    folder: Path

    def fingerprint(self) -> str:
        return self.key


@dataclass(frozen=True)
class Workspace:
    """Where stages are kept.

    Attributes:
        folder: for the stages of one run or study.
        logs: if given, it collects the `logs` folder of every stage that is used, computed or not.
        scratch: only on a worker that is not the chief. It reads `folder`, and writes here instead.
    """

    folder: Path
    logs: Path | None = None
    scratch: Path | None = None

    def stage(self, name: str, inputs: Sequence[object], build: Callable[[Path], None], shared: bool = False) -> Stage:
        """Calls `build` on an empty folder, unless a whole result for these inputs and this code is there.

        `inputs` is all that `build` reads. A `shared` stage, which must depend on neither the target nor the
        seed, goes to the cache that all runs use.
        """
        key = digest([name, inputs, code_digest()])
        # Workers must skip the same stages, and each machine's cache may hold different ones.
        shared = shared and worker_count() == 1
        entry = (cache_folder() / "stages" if shared else self.folder) / f"{name}-{key[:24]}"
        if not _is_whole(entry):
            entry = self.scratch / entry.name if self.scratch else entry
            self._build(entry, build)
            if shared:
                _trim(entry.parent)
        else:
            logger.debug("Reusing %s", entry.name)
            if shared:
                with suppress(OSError):  # A read-only cache still serves.
                    os.utime(entry)
        if self.logs and (entry / "logs").is_dir():
            shutil.copytree(entry / "logs", self.logs / name, dirs_exist_ok=True)
        return Stage(key, entry)

    def json(self, name: str, inputs: Sequence[object], compute: Callable[[], Any], shared: bool = False) -> Any:
        """A stage whose result is one JSON value."""

        def build(folder: Path) -> None:
            (folder / "value.json").write_text(json.dumps(compute()))

        return json.loads((self.stage(name, inputs, build, shared).folder / "value.json").read_bytes())

    def progress(self, building: Path) -> Path:
        """A folder for the stage being built in `building`. It outlives a kill, and all workers see it."""
        return self.folder / "progress" / building.stem

    def _build(self, entry: Path, build: Callable[[Path], None]) -> None:
        entry.parent.mkdir(parents=True, exist_ok=True)
        partial = entry.with_name(f"{entry.name}.partial")
        with FileLock(entry.with_name(f"{entry.name}.lock")):
            if _is_whole(entry):  # Another command built it while we waited.
                return
            for leftover in (entry, partial):
                shutil.rmtree(leftover, ignore_errors=True)
            partial.mkdir()
            try:
                build(partial)
                (partial / _CHECKSUMS).write_text(json.dumps(checksums(partial)))
                rename_whole(partial, entry)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        if not self.scratch:
            shutil.rmtree(self.progress(partial), ignore_errors=True)


def _is_whole(entry: Path) -> bool:
    try:
        expected = json.loads((entry / _CHECKSUMS).read_bytes())
        found = checksums(entry)
    except OSError, ValueError:
        return False
    found.pop(_CHECKSUMS, None)
    return bool(found == expected)


def _trim(cache: Path) -> None:
    """Deletes the entries that were used longest ago, down to `CACHE_BYTES`."""
    with suppress(FileNotFoundError):  # Another command is trimming too.
        entries = sorted(((path.stat().st_mtime, path) for path in cache.iterdir() if path.is_dir()), reverse=True)
        total = 0
        for used, entry in entries:
            total += sum(path.stat().st_size for path in entry.rglob("*"))
            if total > CACHE_BYTES and used < time.time() - _IN_USE_SECONDS:
                shutil.rmtree(entry)
