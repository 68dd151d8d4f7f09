"""Operations on sparse and dense matrices whose cost follows the number of entries."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

type Dense = NDArray[np.float32]
type Sparse = sparse.csr_array


_PRODUCTS_AT_ONCE, _MOST_THREADS = 2**21, 4


def in_parallel[Result](function: Callable[..., Result], parts: Iterable[tuple[Any, ...]]) -> list[Result]:
    """`function(*part)` for each part, on a few threads: SciPy's products let go of the GIL."""
    if len(parts := list(parts)) == 1:  # On this thread, where an interrupt reaches it.
        return [function(*parts[0])]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        return list(threads.map(lambda part: function(*part), parts))


def row_runs(work: NDArray[Any], most: int) -> Iterable[tuple[int, int]]:
    """The starts and stops of runs of rows whose `work` adds up to about `most`."""
    totals = work.cumsum(dtype=np.int64)
    return pairwise(np.unique([0, *np.searchsorted(totals, np.arange(0, totals[-1], most)), len(work)]).tolist())


def diagonal(values: ArrayLike) -> Sparse:
    return sparse.diags_array(np.asarray(values, np.float32), format="csr")


def damping(counts: ArrayLike, power: float) -> Sparse:
    return diagonal(np.maximum(counts, 1) ** -power)


def with_data(matrix: Sparse, data: ArrayLike) -> Sparse:
    """Other values in the same places."""
    parts = np.asarray(data, np.float32), matrix.indices.copy(), matrix.indptr.copy()
    return sparse.csr_array(parts, shape=matrix.shape)


def entries(rows: ArrayLike, columns: ArrayLike, values: ArrayLike, shape: tuple[int, int]) -> Sparse:
    """Values in one place are added up."""
    places = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    return sparse.csr_array((np.asarray(values, np.float32), places), shape=shape)


def entry_rows(matrix: Sparse) -> NDArray[np.int32]:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def unit_rows(matrix: Any) -> Any:
    """An empty row stays empty."""
    lengths = np.sqrt((matrix * matrix).sum(axis=1))
    return diagonal(np.divide(1, lengths, out=np.zeros(len(lengths), np.float32), where=lengths > 1e-6)) @ matrix


def centred(vectors: Dense) -> Dense:
    """Unit vectors from the mean direction to each row's. A row of zeros stays one."""
    present = vectors.any(axis=1, keepdims=True)
    directions = unit_rows(vectors)
    return unit_rows(directions - directions.sum(axis=0) / max(int(present.sum()), 1) * present)


def top_per_row(matrix: Sparse, count: int, merit: NDArray[Any] | None = None) -> Sparse:
    """Each row's `count` entries of highest `merit`, which is by default their value."""
    merit = matrix.data if merit is None else merit
    kept = np.ones(matrix.nnz, bool)
    for row in np.flatnonzero(np.diff(matrix.indptr) > count).tolist():
        start, stop = matrix.indptr[row], matrix.indptr[row + 1]
        kept[start:stop][merit[start:stop].argpartition(-count)[:-count]] = False
    starts = np.append(0, np.minimum(np.diff(matrix.indptr), count).cumsum()).astype(matrix.indices.dtype)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)


def top_of_product(left: Sparse, right: Sparse, count: int, diagonal: bool = False) -> Sparse:
    """The largest entries in each row of a product that is never held whole. Its diagonal is left out by default."""
    work = np.minimum(with_data(left, np.ones(left.nnz)) @ np.diff(right.indptr), right.shape[1])

    def best(start: int, stop: int) -> Sparse:
        block = left[start:stop] @ right
        if not diagonal:
            block.data[block.indices == start + entry_rows(block)] = 0
        return top_per_row(block, count)

    top = sparse.vstack(in_parallel(best, row_runs(work, _PRODUCTS_AT_ONCE)), format="csr")
    top.eliminate_zeros()
    return top
