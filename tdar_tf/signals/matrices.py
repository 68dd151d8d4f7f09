"""Operations on sparse and dense matrices whose cost follows the number of entries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, sparse

Dense: TypeAlias = NDArray[np.float32]
Sparse: TypeAlias = sparse.csr_array

BLOCK = 8
_ROWS_AT_ONCE = 4096


def diagonal(values: ArrayLike) -> Sparse:
    return sparse.diags_array(np.asarray(values, np.float32), format="csr")


def with_data(matrix: Sparse, data: ArrayLike) -> Sparse:
    """Other values in the same places."""
    parts = np.asarray(data, np.float32), matrix.indices.copy(), matrix.indptr.copy()
    return sparse.csr_array(parts, shape=matrix.shape)


def entry_rows(matrix: Sparse) -> NDArray[np.int64]:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def in_blocks(matrix: Sparse) -> dict[str, NDArray[Any]]:
    """As CSR, but `starts` counts blocks of `columns` and `weights`, padded with zeros.

    TensorFlow gathers a block in about the time that it takes for one number.
    """
    starts = np.append(0, (-(-np.diff(matrix.indptr) // BLOCK)).cumsum()).astype(np.int64)
    places = np.arange(matrix.nnz) + np.repeat(BLOCK * starts[:-1] - matrix.indptr[:-1], np.diff(matrix.indptr))
    columns, weights = np.zeros((starts[-1], BLOCK), np.int32), np.zeros((starts[-1], BLOCK), np.float32)
    columns.ravel()[places], weights.ravel()[places] = matrix.indices, matrix.data
    return {"starts": starts, "columns": columns, "weights": weights}


def unit_rows(matrix: Any) -> Any:
    """An empty row stays empty."""
    lengths = np.sqrt((matrix * matrix).sum(axis=1))
    return diagonal(np.divide(1, lengths, out=np.zeros(len(lengths), np.float32), where=lengths > 1e-6)) @ matrix


def top_per_row(matrix: Sparse, count: int, merit: NDArray[Any] | None = None) -> Sparse:
    """Each row's `count` entries of highest `merit`, which is by default their value."""
    merit = matrix.data if merit is None else merit
    kept = np.ones(matrix.nnz, bool)
    for row in np.flatnonzero(np.diff(matrix.indptr) > count):
        start, stop = matrix.indptr[row : row + 2]
        kept[start + np.argpartition(-merit[start:stop], count)[count:]] = False
    starts = np.append(0, np.minimum(np.diff(matrix.indptr), count).cumsum()).astype(matrix.indices.dtype)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)


def top_of_product(left: Sparse, right: Sparse, count: int) -> Sparse:
    """The largest entries off the diagonal in each row of a square product, which is never held whole."""
    blocks = []
    for start in range(0, left.shape[0], _ROWS_AT_ONCE):
        block = left[start : start + _ROWS_AT_ONCE] @ right
        block.data[block.indices == start + entry_rows(block)] = 0
        block.eliminate_zeros()
        blocks.append(top_per_row(block, count))
    return sparse.vstack(blocks, format="csr")


def column_factors(matrix: Sparse, count: int) -> Dense:
    """`[columns, count]`: the leading right singular vectors after the first, by a randomised SVD.

    The first only says how common a column is. Places beyond the matrix's rank hold zeros.
    """
    transposed = matrix.T.tocsr()
    basis = np.random.default_rng(0).standard_normal((matrix.shape[0], count + 9), np.float32)
    for _ in range(3):
        basis, _ = linalg.qr(matrix @ (transposed @ basis), mode="economic", check_finite=False)
    projected = transposed @ basis
    squares, rotation = linalg.eigh((projected.T @ projected).astype(np.float64))
    leading = np.flatnonzero(squares > 1e-6 * squares[-1] + 1e-12)[::-1][1 : count + 1]
    factors = projected @ (rotation[:, leading] / np.sqrt(squares[leading])).astype(np.float32)
    return np.pad(factors, [(0, 0), (0, count - len(leading))])
