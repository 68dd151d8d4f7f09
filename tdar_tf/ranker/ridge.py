"""Ridge regression of each item on the items near it, in blocks of a fixed size, so that the cost is linear."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, sparse

from tdar_tf.ranker.matrices import Dense, Sparse, entries, in_parallel, unit_rows

# A block predicts up to TARGETS items from the CONTEXT items that lie nearest to them.
TARGETS, CONTEXT = 320, 640

Ids = NDArray[np.intp]
Block = tuple[Ids, Ids]
Kernel = Callable[[Ids, Ids], Dense]


def ridge(features: Any, wanted: NDArray[np.floating], penalty: ArrayLike, trust: ArrayLike, rounds: int = 20) -> Dense:
    """The coefficients for each column of `wanted`, by conjugate gradients. `trust` weighs its rows or cells."""
    transposed = features.T.tocsr() if sparse.issparse(features) else features.T
    penalty, trust = np.asarray(penalty, np.float32), np.asarray(trust, np.float32)
    residual = transposed @ (trust * wanted.astype(np.float32))
    solution, direction, size = np.zeros_like(residual), residual.copy(), (residual**2).sum(axis=0)
    for _ in range(rounds):
        moved = transposed @ (trust * (features @ direction)) + penalty * direction
        step = size / np.maximum((direction * moved).sum(axis=0), 1e-30)
        solution += step * direction
        residual -= step * moved
        size, before = (residual**2).sum(axis=0), size
        direction = residual + size / np.maximum(before, 1e-30) * direction
    return solution


def left_out(features: Dense, wanted: Dense, penalty: float) -> Dense:
    """Each row of `wanted` as a ridge regression on a few `features` would predict it from all the other rows."""
    wanted = (wanted - wanted.mean(axis=0)).astype(np.float32)
    squares = features.T @ features + np.float32(penalty) * np.eye(features.shape[1], dtype=np.float32)
    hat = features @ linalg.inv(squares)
    own = np.einsum("ij,ij->i", hat, features)[:, None]
    return (hat @ (features.T @ wanted) - own * wanted) / (1 - own)


def ridge_weights(kernel: Kernel, penalty: Dense, blocks: Sequence[Block], count: int) -> Sparse:
    """`[items, items]`: each row holds the `count` largest weights that predict that item from the others.

    With shared fans as the kernel this is EASE (Steck, 2019), and with text it is kernel ridge regression.
    `penalty` is what is added to the kernel's diagonal, for each item.
    """

    def solve(targets: Ids, context: Ids) -> Dense:
        squares = kernel(context, context)
        squares[np.diag_indices_from(squares)] += penalty[context]
        # An item of the context must be left out of its own prediction, which its row of the inverse does.
        is_inside = np.isin(targets, context)
        inside, places = np.flatnonzero(is_inside), np.searchsorted(context, targets[is_inside])
        wanted = np.zeros((len(targets), len(context)), np.float32)
        wanted[inside, places], wanted[~is_inside] = 1, kernel(targets[~is_inside], context)
        factor = linalg.cho_factor(squares.T, overwrite_a=True, check_finite=False)
        weights = linalg.cho_solve(factor, wanted.T, overwrite_b=True, check_finite=False).T
        weights[inside] /= -weights[inside, places][:, None]
        return weights

    return largest(solve, blocks, count, len(penalty))


def largest(kernel: Kernel, blocks: Sequence[Block], count: int, size: int) -> Sparse:
    """`[size, size]`: the `count` largest values of each target's row in its block, apart from its own."""

    def of_block(targets: Ids, context: Ids) -> Sparse:
        values = np.where(targets[:, None] == context, 0, kernel(targets, context))
        best = np.abs(values).argpartition(-min(count, len(context)), axis=1)[:, -count:]
        kept = np.take_along_axis(values, best, 1).ravel(), context[best].ravel().astype(np.int32)
        return sparse.csr_array(
            (*kept, np.arange(len(targets) + 1, dtype=np.int32) * best.shape[1]), (len(targets), size)
        )

    parts = [sparse.csr_array((0, size), dtype=np.float32), *in_parallel(of_block, blocks)]
    targets = np.concatenate([np.zeros(0, int), *(targets for targets, _ in blocks)])
    found = entries(targets, np.arange(len(targets)), np.ones(len(targets)), (size, len(targets))) @ sparse.vstack(
        parts, format="csr"
    )
    found.data[np.abs(found.data) < 1e-5] = 0
    found.eliminate_zeros()
    return found


def products(features: Any, rows: Ids, columns: Ids) -> Dense:
    """The inner products of these rows of a sparse or a dense matrix."""
    product = features[rows] @ features[columns].T
    return product.toarray() if sparse.issparse(product) else product


def neighbourhoods(vectors: Dense, near: Sparse, known: NDArray[np.bool_]) -> list[Block]:
    """Groups of items with like `vectors`, each with the `known` items that its rows of `near` point to most."""
    if not known.any():
        return []
    if known.sum() <= CONTEXT:
        everything = np.arange(len(known))
        return [(some, np.flatnonzero(known)) for some in np.array_split(everything, 1 + len(known) // (8 * CONTEXT))]
    near, blocks = unit_rows(near), []
    for targets in _halved(vectors, np.arange(len(known))):
        pointed = near[targets]
        candidates, places = np.unique(np.concatenate([targets, pointed.indices]), return_inverse=True)
        votes = np.bincount(places, np.concatenate([np.full(len(targets), 1e6), pointed.data**2]))
        candidates, votes = candidates[known[candidates]], votes[known[candidates]]
        if len(candidates):
            blocks.append((targets, np.sort(candidates[np.argsort(-votes, kind="stable")[:CONTEXT]])))
    return blocks


def _halved(vectors: Dense, items: Ids) -> Iterator[Ids]:
    """Cuts across the direction of most spread, until the parts are small enough."""
    parts = -(-len(items) // TARGETS)
    if parts == 1:
        yield items
        return
    spread = vectors[items] - vectors[items].mean(axis=0)
    direction = np.ones(spread.shape[1], np.float32)
    for _ in range(6):
        direction = spread.T @ (spread @ direction)
        direction /= max(np.linalg.norm(direction), 1e-20)
    ordered = items[np.argsort(spread @ direction, kind="stable")]
    for part in np.split(ordered, [len(items) * (parts // 2) // parts]):
        yield from _halved(vectors, part)
