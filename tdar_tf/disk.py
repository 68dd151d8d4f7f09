"""Publishing a folder so that it is either whole or absent."""

import os
import sys
from pathlib import Path


def rename_whole(folder: Path, destination: Path) -> None:
    """Renames once everything is on the disk: otherwise a power cut can leave the new name with empty files."""
    for path in (*folder.rglob("*"), folder):
        _flush(path)
    folder.rename(destination)
    _flush(destination.parent)


def _flush(path: Path) -> None:
    # Windows cannot open a folder, and flushes only a file that is open for writing.
    if sys.platform == "win32" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
