"""How often, how lately and how regularly this user bought the item."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.likes import DAY, Likes
from tdar_tf.ranker.matrices import Sparse, diagonal, entries, with_data
from tdar_tf.ranker.signal import Fact, Neighbours, Signal, Vectors

# A purchase's weight falls by a factor of e after this many of the user's own orders,
BY_ORDERS = {"last_order": 0.5, "last_orders": 3}
# and after this many of the shop's usual gaps between one user's orders.
BY_TIME = {"just_bought": 0.3, "bought_lately": 2, "bought_this_season": 6}


def applies(context: Context) -> bool:
    return context.repeats


def build(likes: Likes, context: Context) -> list[Signal]:
    rows = likes.positive
    if likes.dated:  # Two lines of one day's order are one purchase.
        rows = rows.keep((np.diff(rows.pairs, prepend=-1) != 0) | (np.diff(rows.times // DAY, prepend=0) != 0))
    counts = rows.total(np.ones(len(rows)))
    again = with_data(counts, counts.data > 1)
    usual = again.sum() / max(counts.nnz, 1) + 0.001
    return [
        Fact("reorder_rate", np.log((again.sum(axis=0) + 5 * usual) / (likes.popularity + 5))),
        _of_user("reorder_habit", np.log((again.sum(axis=1) / usual + 5) / (likes.activity + 5)), likes),
        # From the history, so that it holds for a first purchase that a request sends, and for a visitor's.
        Neighbours("had", diagonal(np.ones(likes.shape[1])), power=0, prior=1),
        _own("purchases", counts, prior=1, sent=1),
        *(_timing(rows, counts) if rows.dated else []),
    ]


def _timing(rows: Likes, counts: Sparse) -> list[Signal]:
    owners, days_ago, order_of = rows.orders
    orders_ago = np.arange(len(owners)) - np.searchsorted(owners, owners)
    order_counts, gaps = np.bincount(owners, minlength=rows.shape[0]), np.diff(days_ago)[np.diff(owners) == 0]
    gap = np.median(gaps) if len(gaps) else 1.0
    ages = (rows.times.max() - rows.times) / DAY / gap
    absence = np.bincount(owners, days_ago * (orders_ago == 0), rows.shape[0]) / gap

    first, last = np.flatnonzero(np.diff(rows.pairs, prepend=-1)), np.flatnonzero(np.diff(rows.pairs, append=-1))
    interval = (ages[first] - ages[last] + 3) / (last - first + 1)
    due = np.exp(-(np.log((ages[last] + 0.4) / interval) ** 2)) * np.minimum(last - first, 3)
    faded = {name: orders_ago[order_of] / each for name, each in BY_ORDERS.items()}
    faded |= {name: ages / each for name, each in BY_TIME.items()}
    return [
        *(_own(name, rows.total(4 * np.exp(-age)), prior=0.15, sent=4) for name, age in faded.items()),
        _own("order_share", diagonal(10 / (order_counts + 1)) @ counts, prior=0.3, sent=1),
        _own("due", entries(rows.users[last], rows.items[last], due, rows.shape), prior=0.5, sent=0),
        _of_user("orders", np.log1p(order_counts), rows),
        _of_user("absence", np.log(absence + 0.1), rows),
    ]


def _own(name: str, values: Sparse, prior: float, sent: float) -> Neighbours:
    return Neighbours(name, values, origin="user", prior=prior, sent=sent)


def _of_user(name: str, values: NDArray[Any], likes: Likes) -> Vectors:
    """The same for all of a user's candidates, so it counts only through the hidden layer."""
    return Vectors(name, np.ones((likes.shape[1], 1), np.float32), origin="user", rows=values[:, None], unit=False)
