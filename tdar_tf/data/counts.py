"""Sparse count matrices: rows by sorted terms."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, sparse

NO_WORD = -1


def ones_at(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> sparse.csr_array:
    """A float32 matrix that counts how often each (row, column) is named."""
    places = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    return sparse.csr_array((np.ones(len(places[0]), np.float32), places), shape=shape)


def no_words(rows: int, terms: int = 0) -> sparse.csr_array:
    return sparse.csr_array((rows, terms), dtype=np.float32)


def sum_rows(counts: sparse.csr_array, owners: ArrayLike, owner_count: int) -> sparse.csr_array:
    """Each owner's total, where `owners` names the owner of each row."""
    totals = ones_at(owners, np.arange(counts.shape[0]), (owner_count, counts.shape[0])) @ counts
    totals.sort_indices()
    return totals


def positions(values: pl.Series, among: pl.Series) -> pl.Series:
    """The Int32 position of each value in the distinct `among`, or null."""
    index = pl.DataFrame({"value": among, "position": pl.int_range(len(among), dtype=pl.Int32, eager=True)})
    return values.to_frame("value").join(index, on="value", how="left", maintain_order="left")["position"]


def renumber(ids: NDArray[np.int32], terms: pl.Series, words: pl.Series) -> NDArray[np.int32]:
    """Positions in `terms` as positions in `words`, with `NO_WORD` for padding and for what `words` lacks."""
    if not ids.size:
        return ids
    return np.append(positions(terms, words).fill_null(NO_WORD).to_numpy(), np.int32(NO_WORD))[ids]


def padded(rows: NDArray[np.integer], ids: NDArray[np.integer], shape: tuple[int, int]) -> NDArray[np.int32]:
    """A table of each row's first ids, padded with `NO_WORD`. `rows` is sorted, and names each id's row."""
    places = np.arange(len(rows)) - np.searchsorted(rows, np.arange(shape[0]))[rows]
    fits = places < shape[1]
    table = np.full(shape, NO_WORD, np.int32)
    table[rows[fits], places[fits]] = ids[fits]
    return table


def recolumn(counts: sparse.csr_array, terms: pl.Series, words: pl.Series) -> sparse.csr_array:
    """Counts by `words` in place of `terms`, without the terms that `words` lacks. Both are sorted."""
    columns = positions(terms, words).fill_null(-1).to_numpy()
    if (columns < 0).any():
        kept = np.flatnonzero(columns >= 0)
        counts, columns = counts[:, kept], columns[kept]
    # Copies, because SciPy edits these arrays in place and the two matrices must not share them.
    parts = counts.data.copy(), columns[counts.indices], counts.indptr.copy()
    return sparse.csr_array(parts, shape=(counts.shape[0], len(words)))


def column_factors(matrix: Any, count: int, skip: int = 1) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The leading right singular vectors `[columns, count]` and their values, by a randomised SVD.

    The first is skipped by default, since it only says how common a column is. Places past the rank hold zeros.
    """
    transposed = matrix.T.tocsr() if sparse.issparse(matrix) else matrix.T
    basis = np.random.default_rng(0).standard_normal((matrix.shape[0], count + skip + 8), np.float32)
    for _ in range(3):
        basis = _orthonormal(matrix @ (transposed @ basis))
    projected = transposed @ _orthonormal(basis)
    squares, rotation = linalg.eigh((projected.T @ projected).astype(np.float64))
    leading = np.flatnonzero(squares > 1e-6 * squares[-1] + 1e-12)[::-1][skip : count + skip]
    values, missing = np.sqrt(squares[leading]), count - len(leading)
    factors = projected @ (rotation[:, leading] / values).astype(np.float32)
    return np.pad(factors, [(0, 0), (0, missing)]), np.pad(values.astype(np.float32), (0, missing))


def _orthonormal(columns: NDArray[np.float32]) -> NDArray[np.float32]:
    """The same span, with zeros past its rank. Several times quicker than QR, and as exact when done twice."""
    parts = (some.astype(np.float64) for some in np.array_split(columns, 1 + len(columns) // 4096))
    squares, rotation = linalg.eigh(sum(some.T @ some for some in parts))
    scales = np.where(squares > 1e-12 * squares[-1], np.maximum(squares, 1e-60) ** -0.5, 0)
    return columns @ (rotation * scales).astype(np.float32)
