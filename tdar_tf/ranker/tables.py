"""Signals packed into a few arrays, one set for each kind and origin, so that a graph reads them together."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.errors import InputError
from tdar_tf.ranker.matrices import Sparse
from tdar_tf.ranker.signal import Closest, Fact, Neighbours, Overlap, Signal, Vectors

Arrays: TypeAlias = dict[str, NDArray[Any]]

# TensorFlow gathers this many neighbours in about the time that it takes for one.
BLOCK = 8


def in_order(signals: Iterable[Signal]) -> list[Signal]:
    """By bank, which is the order in which they are read."""
    ordered = sorted(signals, key=lambda signal: signal.bank)
    names = [signal.name for signal in ordered]
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"Each signal needs a name of its own, but several are called {', '.join(sorted(twice))}.")
    return ordered


def pack(signals: Sequence[Signal]) -> Arrays:
    """The arrays of signals that are `in_order`, by "bank/name"."""
    arrays: Arrays = {"logarithmic": np.array([signal.logarithmic for signal in signals])}
    for bank, members in groupby(signals, lambda signal: signal.bank):
        alike = list(members)
        arrays |= {f"{bank}/{name}": array for name, array in _PACKERS[type(alike[0])](alike).items()}
    return arrays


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
    return in_blocks([signal.weights for signal in signals]) | _options(signals, "newest", "shrink", "power", "sent")


def _overlaps(signals: Sequence[Overlap]) -> Arrays:
    packed = _owners(signals) | _options(signals, "newest", "shrink", "power", "unit")
    for side in ("items", "rows"):
        if matrices := [matrix for signal in signals if (matrix := getattr(signal, side)) is not None]:
            packed |= {f"{side}/{name}": part for name, part in in_blocks([sparse.hstack(matrices)]).items()}
    return packed


def in_blocks(matrices: Sequence[Sparse]) -> Arrays:
    """Up to 63 matrices of one shape as one CSR, whose `starts` count blocks.

    Its `columns` are `[blocks, BLOCK]` and its `weights` `[blocks, BLOCK, n]`. A row's last block is filled with zeros.
    """
    matrices = [each.tocsr().sorted_indices() for each in matrices]
    # Each matrix has a bit in the sum, so the sum's entries say which matrices they come from.
    marks = [
        Sparse((np.full(each.nnz, 1 << bit), each.indices, each.indptr), each.shape)
        for bit, each in enumerate(matrices)
    ]
    union = sum(marks[1:], marks[0])
    starts = np.append(0, (-(-np.diff(union.indptr) // BLOCK)).cumsum()).astype(np.int64)
    places = np.arange(union.nnz) + np.repeat(BLOCK * starts[:-1] - union.indptr[:-1], np.diff(union.indptr))
    columns = np.zeros(starts[-1] * BLOCK, np.int32)
    weights = np.zeros((len(columns), len(matrices)), np.float32)
    columns[places] = union.indices
    for channel, matrix in enumerate(matrices):
        weights[places[union.data >> channel & 1 > 0], channel] = matrix.data
    return {
        "starts": starts,
        "columns": columns.reshape(-1, BLOCK),
        "weights": weights.reshape(-1, BLOCK, len(matrices)),
    }


_PACKERS: dict[type, Any] = {
    Fact: _facts,
    Vectors: _vectors,
    Neighbours: _neighbours,
    Overlap: _overlaps,
    Closest: _side_by_side,
}
