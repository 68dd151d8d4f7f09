"""The groups of signals. Each file here is one, under the file's name."""

import importlib
import pkgutil
from typing import Any

GROUPS: dict[str, Any] = {
    each.name: importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)
}
FROM_SOURCE = ("taste", "twins")
