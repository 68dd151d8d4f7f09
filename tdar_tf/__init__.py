"""Recommendations for sparse catalogues, from their titles, their reviews and a denser domain.

The names load on first use, because importing TensorFlow takes seconds.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tdar_tf.errors import InputError
    from tdar_tf.models.tcf import TCF
    from tdar_tf.models.tdar import TDAR
    from tdar_tf.models.tmn import TMN
    from tdar_tf.ranker.model import Ranker
    from tdar_tf.runs.run import Run, load
    from tdar_tf.runs.train import train

__all__ = ["TCF", "TDAR", "TMN", "InputError", "Ranker", "Run", "load", "train"]

_MODULES = {
    "InputError": "errors",
    "Ranker": "ranker.model",
    "Run": "runs.run",
    "TCF": "models.tcf",
    "TDAR": "models.tdar",
    "TMN": "models.tmn",
    "load": "runs.run",
    "train": "runs.train",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
