"""Ridge regression of each item on the items near it, in blocks of a fixed size, so that the cost is linear."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, sparse

from tdar_tf.ranker.matrices import Dense, Sparse, entries, unit_rows

# A block predicts up to TARGETS items from the CONTEXT items that lie nearest to them.
TARGETS, CONTEXT = 320, 640

Ids = NDArray[np.intp]


def ridge(features: Any, wanted: Dense, penalty: ArrayLike, trust: ArrayLike, rounds: int = 20) -> Dense:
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


def ridge_weights(features: Sequence[Any], penalty: Dense, blocks: Sequence[tuple[Ids, Ids]], count: int) -> Sparse:
    """`[items, items]`: each row holds the `count` largest weights that predict that item from the others.

    With likes as the features this is EASE (Steck, 2019), and with text it is kernel ridge regression.

    Args:
        features: matrices with a row an item, sparse or dense. Their inner products add up to the kernel.
        penalty: for each item, what is added to the kernel's diagonal.
    """
    parts = []
    for targets, context in blocks:
        kernel = _kernel(features, context, context)
        kernel[np.diag_indices_from(kernel)] += penalty[context]
        factor = linalg.cho_factor(kernel, overwrite_a=True, check_finite=False)
        # An item of the context must be left out of its own prediction, which its row of the inverse does.
        inside = np.flatnonzero(np.isin(targets, context))
        places = np.searchsorted(context, targets[inside])
        outside = np.setdiff1d(np.arange(len(targets)), inside)
        wanted = np.zeros((len(targets), len(context)), np.float32)
        wanted[inside, places], wanted[outside] = 1, _kernel(features, targets[outside], context)
        weights = linalg.cho_solve(factor, wanted.T, overwrite_b=True, check_finite=False).T
        weights[inside] /= -weights[inside, places][:, None]
        weights[inside, places] = 0
        best = np.abs(weights).argpartition(-min(count, len(context)), axis=1)[:, -count:]
        parts.append(
            [np.repeat(targets, best.shape[1]), context[best].ravel(), np.take_along_axis(weights, best, 1).ravel()]
        )
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    kept = np.abs(values) > 1e-5
    return entries(rows[kept], columns[kept], values[kept], (len(penalty), len(penalty)))


def neighbourhoods(vectors: Dense, near: Sparse, known: NDArray[np.bool_]) -> list[tuple[Ids, Ids]]:
    """Groups of items with like `vectors`, each with the `known` items that its rows of `near` point to most."""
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


def _kernel(features: Sequence[Any], rows: Ids, columns: Ids) -> Dense:
    products = (each[rows] @ each[columns].T for each in features)
    return reduce(np.add, (each.toarray() if sparse.issparse(each) else each for each in products))
