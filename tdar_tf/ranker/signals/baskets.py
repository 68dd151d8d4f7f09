"""Items that go into one order. Without dates a user's likes are the basket, which `steps` already reads."""

import numpy as np

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import Sparse, damping, diagonal, entries, top_of_product, with_data
from tdar_tf.ranker.signal import Neighbours, Signal, typical

NEIGHBOURS = 32
# A larger order is a restocking, which says little about any two of its items and costs the square of its size.
LARGEST = 100
# An order's weight falls by a factor of e once this share of all rows has come after it.
FADING = 0.5


def applies(context: Context) -> bool:
    return context.dated


def build(likes: Likes, context: Context) -> list[Signal]:
    if not likes.dated:
        return []
    rows = likes.positive
    held = baskets_of(rows)
    sizes, ages = np.diff(held.indptr), np.zeros(held.shape[0])
    ages[rows.orders[2]] = rows.ages
    step = diagonal(np.exp(-ages / FADING / 2) * np.maximum(sizes, 1) ** -0.25) @ held
    step = step[(sizes > 1) & (sizes <= LARGEST)]
    # Two items that met once did so mostly by chance, so each is counted as if it had been in a few more orders.
    counts = (step * step).sum(axis=0) + 1
    step = step @ damping(counts, 0.5)
    near = top_of_product(step.T.tocsr(), step, NEIGHBOURS)
    return [typical(Neighbours("same_basket", near))]


def baskets_of(rows: Likes) -> Sparse:
    """Ones, orders by items."""
    owners, _, order_of = rows.orders
    counts = entries(order_of, rows.items, np.ones(len(rows)), (len(owners), rows.shape[1]))
    return with_data(counts, np.ones(counts.nnz))
