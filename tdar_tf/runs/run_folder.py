"""A run's folder: unfinished work, the step that makes it a finished run, and the checks on opening it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tdar_tf.data.files import file_digest
from tdar_tf.digests import checksums
from tdar_tf.disk import rename_whole
from tdar_tf.errors import InputError
from tdar_tf.runs.claim import check_ours, claim

FORMAT = 2
MANIFEST = "run.json"
UNFINISHED = "unfinished"
# A run that is complete but not yet moved into place. Readers look here first, so that the one rename that
# creates this folder replaces the whole run.
_INCOMING = ".incoming"
# Beside each model, the rows that it learned from. Runs of the first release have none.
SALES = "sales.parquet"
HISTORY = "history.jsonl"
_FOR_PEOPLE = ("logs/", "report.html", HISTORY)


def check_writable(folder: Path, overwrite: bool) -> None:
    check_ours(folder, "run")
    if _locate(folder, MANIFEST).exists() and not overwrite:
        raise InputError(f"{folder} holds a finished run. Name another folder, or replace the run with --overwrite.")


@contextmanager
def writing(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Gives an empty folder, which becomes the run if the block succeeds. Work in `UNFINISHED` lasts until then."""
    with claim(folder, "run"):
        _move_in(folder)
        check_writable(folder, overwrite)
        work = folder / UNFINISHED
        draft = work / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        (work / "README.txt").write_text("This training has not finished. Give the same command again to resume it.\n")
        yield draft
        files = {name: value for name, value in checksums(draft).items() if not name.startswith(_FOR_PEOPLE)}
        (draft / MANIFEST).write_text(json.dumps({"format": FORMAT, "files": files}, indent=1) + "\n")
        rename_whole(draft, folder / _INCOMING)
        _move_in(folder)


@dataclass(frozen=True)
class RunFolder:
    """A finished run whose files were whole when it was opened."""

    path: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> RunFolder:
        manifest = _read_manifest(path)
        for name, expected in manifest["files"].items():
            file = _locate(path, name)
            if ".." in Path(name).parts or Path(name).is_absolute() or not file.is_file():
                raise _damaged(path, f"{name} is missing")
            if file_digest(file) != expected:
                raise _damaged(path, f"{name} has changed")
        return cls(path.absolute(), manifest)

    def figures(self) -> dict[str, Any]:
        """metrics.json. The first release named no model there, and its default is the one with signals."""
        with self.reading("metrics.json") as path:
            figures = json.loads(path.read_bytes())
        if "models/evaluated/scorer/signals.npz" in self.manifest["files"]:
            return {"recipe": "ranker", "model": "Ranker"} | figures
        return {"recipe": "paper", "model": "TDAR" if figures["source_used"] else "TCF"} | figures

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Gives a part of the run, and fails if a newer run has taken its place, rather than mix the two."""
        try:
            yield _locate(self.path, name)
        finally:
            if _read_manifest(self.path) != self.manifest:
                raise InputError(f"The run in {self.path} was replaced after it was opened. Open it again.")


def _locate(folder: Path, name: str) -> Path:
    incoming = folder / _INCOMING / name
    return incoming if incoming.exists() else folder / name


def _move_in(folder: Path) -> None:
    incoming = folder / _INCOMING
    if not incoming.exists():
        return
    for part in list(incoming.iterdir()):
        shutil.rmtree(folder / part.name, ignore_errors=True)
        part.replace(folder / part.name)
    shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
    incoming.rmdir()


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = _locate(folder, MANIFEST)
    if not path.is_file():
        if (folder / UNFINISHED).is_dir():
            raise InputError(f"The run in {folder} is unfinished. The same `tdar train` command resumes it.")
        raise InputError(f"There is no run in {folder}: it has no {MANIFEST}. `tdar train --out` makes one.")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError, RecursionError:
        raise _damaged(folder, f"{MANIFEST} is not JSON") from None
    version = manifest.get("format") if isinstance(manifest, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"The run in {folder} has format {version}, and this version of tdar reads up to {FORMAT}. Upgrade tdar."
        )
    if version not in range(1, FORMAT + 1) or not isinstance(manifest.get("files"), dict):
        raise _damaged(folder, f"{MANIFEST} lacks the format or the list of files")
    return manifest


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"The run in {folder} is damaged: {cause}. Restore it from a copy, or train it again.")
