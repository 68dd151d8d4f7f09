"""Publishing a folder so that it is either whole or absent."""

import os
from pathlib import Path


def rename_whole(folder: Path, destination: Path) -> None:
    """Renames once everything is on the disk: otherwise a power cut can leave the new name with empty files."""
    for path in (*folder.rglob("*"), folder):
        _flush(path)
    folder.rename(destination)
    _flush(destination.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
