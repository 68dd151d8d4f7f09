"""Signals and other arrays as NumPy and JSON files, which execute nothing when they are opened."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from tdar_tf.ranker.signal import KINDS, Signal

_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def save_arrays(file: Path, values: Mapping[str, Any]) -> None:
    """Dense and sparse arrays, by names that hold no colon."""
    arrays = {name: value for name, value in values.items() if not sparse.issparse(value)}
    for name in values.keys() - arrays.keys():
        arrays |= {f"{name}:{part}": getattr(values[name].tocsr(), part) for part in _SPARSE_PARTS}
    np.savez(file, allow_pickle=False, **dict(sorted(arrays.items())))


def load_arrays(file: Path) -> dict[str, Any]:
    with np.load(file) as stored:
        values = {name: stored[name] for name in stored if ":" not in name}
        for name in {name.partition(":")[0] for name in stored} - values.keys():
            *parts, shape = (stored[f"{name}:{part}"] for part in _SPARSE_PARTS)
            values[name] = sparse.csr_array(tuple(parts), shape=tuple(shape))
    return values


def save_signals(folder: Path, signals: Sequence[Signal]) -> None:
    """signals.json lists each one's name, kind and options, and arrays.npz holds their arrays."""
    listed = []
    arrays: dict[str, Any] = {}
    for place, signal in enumerate(signals):
        options = {name: value for name, value in vars(signal).items() if not getattr(value, "shape", ())}
        listed.append({"kind": type(signal).__name__, **options})
        arrays |= {f"{place}/{name}": value for name, value in vars(signal).items() if name not in options}
    (folder / "signals.json").write_text(json.dumps(listed, indent=1, default=float), encoding="utf-8")
    save_arrays(folder / "arrays.npz", arrays)


def load_signals(folder: Path) -> list[Signal]:
    listed = json.loads((folder / "signals.json").read_bytes())
    for key, array in load_arrays(folder / "arrays.npz").items():
        place, name = key.split("/")
        listed[int(place)][name] = array
    return [KINDS[options.pop("kind")](**options) for options in listed]
