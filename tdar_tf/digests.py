"""Digests of content: what keys a stage, and what shows that stored files are whole."""

import functools
import hashlib
import json
from pathlib import Path

from tdar_tf.data.files import file_digest

_PACKAGE = Path(__file__).parent
_NO_EFFECT_ON_STAGES = {"cli", "export", "serving"}
_LIBRARIES = ("keras", "numpy", "polars", "scipy", "tensorflow")


def digest(value: object) -> str:
    """Of JSON values, settings, and anything with a `fingerprint()` of its content."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_as_json).encode()).hexdigest()


@functools.cache
def code_digest() -> str:
    """Changes with this package's code and with the libraries that compute its results."""
    from importlib import metadata

    sources = [path for path in sorted(_PACKAGE.rglob("*.py")) if path.parent.name not in _NO_EFFECT_ON_STAGES]
    return digest([[file_digest(path) for path in sources], [metadata.version(name) for name in _LIBRARIES]])


def checksums(folder: Path) -> dict[str, str]:
    """The digest of every file under a folder, by relative path."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def _as_json(value: object) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "fingerprint"):
        return value.fingerprint()
    raise TypeError(f"Expected JSON, settings or an object with a fingerprint, got {type(value).__name__}.")
