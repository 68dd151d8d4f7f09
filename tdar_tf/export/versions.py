"""The numbered versions in a base folder. Nothing here needs TensorFlow."""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from filelock import FileLock

from tdar_tf.disk import rename_whole
from tdar_tf.errors import InputError

FORMAT = 1
MANIFEST_FILE = Path("assets.extra/tdar.json")

# Servers take only whole numbers for versions, so they see neither of these.
_LOCK = ".tdar-lock"
_STAGING = ".tdar-staging"


def list_versions(base: str | Path) -> dict[int, Path]:
    """Each version's folder, oldest first."""
    folders = [entry for entry in Path(base).iterdir() if re.fullmatch("[0-9]{1,18}", entry.name) and entry.is_dir()]
    return dict(sorted((int(folder.name), folder) for folder in folders))


def require_versions(base: str | Path) -> None:
    if (Path(base) / "saved_model.pb").exists():
        raise InputError(f"{base} is one version of a model. Give the folder above it, which holds the versions.")
    if not Path(base).is_dir() or not list_versions(base):
        raise InputError(f"{base} holds no exported model. Write one with `tdar export RUN --to {base}`.")


def check_base(base: str | Path) -> None:
    """Refuses a folder that holds other things and no export of ours: a server may be watching it."""
    base = Path(base)
    if base.exists() and not base.is_dir():
        raise InputError(f"{base} is a file. Export to a new or empty folder.")
    entries = [entry for entry in base.glob("*") if not entry.name.startswith((".", "lost+found"))]
    if entries and not any(map(_is_ours, entries)):
        raise InputError(
            f"{base} holds {min(entries).name} and no model exported by tdar. "
            "Export to a new or empty folder, or to the folder that holds the earlier versions."
        )


def write_manifest(version: Path, facts: Mapping[str, object]) -> None:
    (version / MANIFEST_FILE).parent.mkdir(exist_ok=True)
    (version / MANIFEST_FILE).write_text(json.dumps({"format": FORMAT, **facts}, indent=2) + "\n")


def check_format(version: Path) -> None:
    """Refuses an export of a later format. A SavedModel from elsewhere has no format to check."""
    if _is_ours(version) and (found := json.loads((version / MANIFEST_FILE).read_bytes())["format"]) != FORMAT:
        raise InputError(f"it has export format {found}, and this release reads format {FORMAT}. Upgrade tdar-tf.")


def publish(base: Path, write: Callable[[Path], None], keep: int | None = None) -> Path:
    """Has `write` fill a hidden folder, renames it to the next version, and removes all but the last `keep`.

    A second export waits for the first. Whenever the process dies, each numbered folder is whole.
    """
    check_base(base)
    base.mkdir(parents=True, exist_ok=True)
    staging = base / _STAGING
    with FileLock(base / _LOCK):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            write(staging)
            version = base / str(_next_number(base))
            rename_whole(staging, version)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        if keep is not None:
            ours = [folder for folder in list_versions(base).values() if _is_ours(folder) and not folder.is_symlink()]
            for old in ours[:-keep]:
                shutil.rmtree(old.rename(staging))
    return version


def _is_ours(folder: Path) -> bool:
    return (folder / MANIFEST_FILE).is_file()


def _next_number(base: Path) -> int:
    """Counts `3.withdrawn` as 3, so that a version which was rolled back never lends its number to another."""
    numbers = [int(match[0]) for entry in base.iterdir() if (match := re.match(r"[0-9]+(?=\.|$)", entry.name))]
    return max(numbers, default=0) + 1
