"""Output folders: one command at a time, and never somebody else's."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tdar_tf.errors import InputError


def mark(folder: Path, kind: str) -> Path:
    """The empty file that shows a folder to be ours."""
    return folder / f".tdar-{kind}"


def check_ours(folder: Path, kind: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new or empty folder.")
    if folder.exists() and any(folder.iterdir()) and not mark(folder, kind).exists():
        raise InputError(f"{folder} holds files and is not a tdar {kind} folder. Name a new or empty folder.")


@contextmanager
def claim(folder: Path, kind: str) -> Iterator[None]:
    """Creates the folder of a run or a study, or takes it up again, and keeps other commands out of it."""
    check_ours(folder, kind)
    folder.mkdir(parents=True, exist_ok=True)
    mark(folder, kind).touch()
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another command is writing to {folder}. Wait for it, or name another folder.") from None
    try:
        yield
    finally:
        lock.release()
