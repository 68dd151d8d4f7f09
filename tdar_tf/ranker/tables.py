"""Signals packed into a few arrays, one set for each kind and origin, so that a graph reads them together."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.errors import InputError
from tdar_tf.ranker.matrices import Dense, Sparse, in_parallel, row_runs
from tdar_tf.ranker.signal import Closest, Fact, Neighbours, Overlap, Signal, Vectors

type Arrays = dict[str, NDArray[Any]]

# TensorFlow gathers this many neighbours in about the time that it takes for one.
BLOCK = 8
# A neighbour is as telling as its signal's prior, or as this.
_LEAST_STRESS = 0.2
_ENTRIES_AT_ONCE = 2**20


def in_order(signals: Iterable[Signal]) -> list[Signal]:
    """By bank, which is the order in which they are read."""
    ordered = sorted(signals, key=lambda signal: signal.bank)
    names = [signal.name for signal in ordered]
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"Each signal needs a name of its own, but several are called {', '.join(sorted(twice))}.")
    return ordered


def pack(signals: Sequence[Signal]) -> Arrays:
    """The arrays of signals that are `in_order`, by "bank/name"."""
    return dict(pack_in_turn(signals))


def pack_in_turn(signals: Sequence[Signal]) -> Iterator[tuple[str, NDArray[Any]]]:
    """For a caller that copies each array: only one bank is held at a time, less what has been taken of it."""
    yield "logarithmic", np.array([signal.logarithmic for signal in signals])
    for bank, members in groupby(signals, lambda signal: signal.bank):
        alike = list(members)
        arrays = _PACKERS[type(alike[0])](alike)
        yield from ((f"{bank}/{name}", arrays.pop(name)) for name in list(arrays))


def in_bank(signals: Sequence[Signal], bank: str) -> NDArray[np.bool_]:
    """Which signals have a bank that starts so."""
    return np.array([signal.bank.startswith(bank) for signal in signals])


def _options(signals: Sequence[Signal], *names: str) -> Arrays:
    return {name: np.array([getattr(signal, name) for signal in signals], np.float32) for name in names}


def _facts(signals: Sequence[Fact]) -> Arrays:
    return {"values": np.column_stack([np.asarray(signal.values, np.float32) for signal in signals])}


def _owners(signals: Sequence[Vectors | Overlap | Closest]) -> Arrays:
    """`[D, signals]`, which marks the signal of each column once their tables stand side by side."""
    return {"owners": np.eye(len(signals), dtype=np.float32).repeat([each.items.shape[1] for each in signals], axis=0)}


def _side_by_side(signals: Sequence[Vectors | Closest]) -> Arrays:
    items = np.hstack([signal.items for signal in signals], dtype=np.float32)
    return {"items": items} | _owners(signals) | _options(signals, "newest")


def _vectors(signals: Sequence[Vectors]) -> Arrays:
    packed = _side_by_side(signals) | _options(signals, "shrink", "power", "unit")
    if rows := [signal.rows for signal in signals if signal.rows is not None]:
        packed["rows"] = np.hstack(rows, dtype=np.float32)
    return packed


def _neighbours(signals: Sequence[Neighbours]) -> Arrays:
    """A row holds the entries of all the signals, the most telling first. `channels` says whose each one is."""
    matrices = [signal.weights.tocsr() for signal in signals]
    lengths, width = np.sum([np.diff(matrix.indptr) for matrix in matrices], axis=0), matrices[0].shape[1]
    stress = np.array([max(signal.prior, _LEAST_STRESS) for signal in signals], np.float32)
    starts = _block_starts(lengths)
    columns, weights, channels = (np.empty((starts[-1], BLOCK), kind) for kind in (np.int32, np.float32, np.uint8))

    def fill(start: int, stop: int) -> None:
        joined = sparse.hstack([matrix[start:stop] for matrix in matrices], "csr", np.float32)
        some = in_blocks(_best_first(joined, np.log1p(np.abs(joined.data)) * stress[joined.indices // width]))
        blocks = slice(starts[start], starts[stop])
        weights[blocks], channels[blocks] = some["weights"], some["columns"] // width
        columns[blocks] = some["columns"] - channels[blocks].astype(np.int32) * width

    in_parallel(fill, row_runs(lengths, _ENTRIES_AT_ONCE) if len(lengths) else [])
    packed = {"starts": starts, "columns": columns, "weights": weights, "channels": channels}
    return packed | _options(signals, "newest", "shrink", "power", "sent")


def _overlaps(signals: Sequence[Overlap]) -> Arrays:
    packed = _owners(signals) | _options(signals, "newest", "shrink", "power", "unit")
    for side in ("items", "rows"):
        if matrices := [matrix for signal in signals if (matrix := getattr(signal, side)) is not None]:
            packed |= {f"{side}/{name}": part for name, part in in_blocks(sparse.hstack(matrices, "csr")).items()}
    return packed


def in_blocks(matrix: Sparse) -> Arrays:
    """A CSR whose `starts` count blocks. `columns` and `weights` are `[blocks, BLOCK]`, and zeros fill a row's last."""
    lengths = np.diff(matrix.indptr)
    runs = np.column_stack([lengths, -lengths % BLOCK]).ravel()
    filled = np.repeat(np.tile([True, False], len(lengths)), runs).reshape(-1, BLOCK)
    columns, weights = np.zeros(filled.shape, np.int32), np.zeros(filled.shape, np.float32)
    columns[filled], weights[filled] = matrix.indices, matrix.data
    return {"starts": _block_starts(lengths), "columns": columns, "weights": weights}


def _block_starts(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.append(0, (-(-lengths // BLOCK)).cumsum()).astype(np.int64)


def _best_first(matrix: Sparse, merit: Dense) -> Sparse:
    """The same matrix, with each row's entries by falling `merit`, which is never negative."""
    # A float orders as its bits do, and SciPy sorts a row by its columns far sooner than NumPy sorts by two keys.
    keys = np.iinfo(np.int32).max - 1 - merit.view(np.int32)
    places = np.arange(matrix.nnz, dtype=matrix.indptr.dtype)
    ranked = sparse.csr_array((places, keys, matrix.indptr), shape=(matrix.shape[0], np.iinfo(np.int32).max))
    ranked.sort_indices()
    return sparse.csr_array((matrix.data[ranked.data], matrix.indices[ranked.data], matrix.indptr), shape=matrix.shape)


_PACKERS: dict[type, Any] = {
    Fact: _facts,
    Vectors: _vectors,
    Neighbours: _neighbours,
    Overlap: _overlaps,
    Closest: _side_by_side,
}
