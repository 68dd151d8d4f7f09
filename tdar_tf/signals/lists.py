"""Training examples: a hidden pair among the candidates that serving would find, with signals that never saw it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tdar_tf.retrieval.query import NO_ITEM, NOBODY
from tdar_tf.retrieval.tables import ragged
from tdar_tf.signals.evidence import Arrays
from tdar_tf.signals.names import SIGNALS
from tdar_tf.signals.people import People, Query, in_groups, retrieval_table
from tdar_tf.signals.reading import Pairs
from tdar_tf.signals.rows import Rows
from tdar_tf.signals.sparse_ops import Tables

BY_VECTOR, BY_STEPS, AT_RANDOM = 36, 20, 39
POOLED = 16
# This share of the examples hides the user's own words, so that visitors are served well too.
VISITORS = 0.1


class Examples(NamedTuple):
    """Hidden pairs, and the rows that are left to predict them from."""

    rows: Rows
    users: NDArray[np.int32]
    items: NDArray[np.int32]


def make_lists(examples: Examples, tables: Arrays, repeats: bool, rng: np.random.Generator) -> Arrays:
    """One row an example whose user has a history and whose item has any evidence.

    Returns:
        `user`; `items`, the hidden one first and `NO_ITEM` in empty places; their `signals`; `offsets`, the log of
        how many items a place stands for; and part of the `history`.
    """
    rows, described = examples.rows, tables["described"] > 0
    usable = (np.diff(rows.recent.indptr)[examples.users] > 0) & described[examples.items]
    users, hidden = examples.users[usable], examples.items[usable]
    histories = rows.histories(users)
    asking = np.where(rng.random(len(users)) < VISITORS, NOBODY, users).astype(np.int32)
    inputs = {name: tf.constant(table) for name, table in tables.items()}, _query(asking, histories)
    shortlist, read = _traced(tuple((name, table.ndim, table.dtype.name) for name, table in tables.items()))

    # Items drawn by popularity stand for the rest of the catalogue.
    chances = (rows.liked.sum(axis=0) + 1.0).astype(np.float64)
    chances /= chances.sum()
    drawn = rng.choice(rows.item_count, (len(users), AT_RANDOM), p=chances)
    listed = shortlist(*inputs, not repeats).numpy()
    items = np.column_stack([hidden, listed, drawn]).astype(np.int32)
    offsets = -np.log(1 - (1 - chances[items]) ** AT_RANDOM).astype(np.float32)
    offsets[:, 1:-AT_RANDOM] = 0
    # Off the shortlist, the hidden item is weighted as if it had been drawn. Otherwise the model would learn that
    # an item which resembles the history and is off the shortlist is always the hidden one.
    offsets[(listed == hidden[:, None]).any(axis=1), 0] = 0
    liked = np.isin(users[:, None].astype(np.int64) * rows.item_count + items, rows.keys) & (not repeats)
    items[_repeated(items) | ~described[items] | liked] = NO_ITEM
    return {
        "user": users,
        "items": items,
        "signals": read(*inputs, np.maximum(items, 0)).numpy(),
        "offsets": offsets,
        "history": histories[:, :POOLED],
    }


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}


def _query(users: NDArray[np.int32], histories: NDArray[np.int32]) -> Query:
    present = histories >= 0
    items = ragged(histories[present], np.append(0, present.sum(axis=1).cumsum()))
    return Query(tf.constant(users), items, ragged(tf.zeros([0], tf.int32), tf.zeros([len(users) + 1], tf.int64)))


def _repeated(items: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Whether the item stands earlier in its row."""
    order = np.argsort(items, axis=1, kind="stable")
    repeated = np.zeros(items.shape, bool)
    np.put_along_axis(repeated, order[:, 1:], np.diff(np.take_along_axis(items, order, 1)) == 0, 1)
    return repeated


@cache
def _traced(layout: tuple[tuple[str, int, str], ...]) -> tuple[Callable[..., tf.Tensor], ...]:
    """The tables are arguments, so one trace serves every fold of every domain."""
    tables: Mapping[str, Any] = {name: tf.TensorSpec([None] * rank, kind) for name, rank, kind in layout}
    lists = tf.RaggedTensorSpec([None, None], tf.int32)
    query = Query(tf.TensorSpec([None], tf.int32), lists, lists)
    return tuple(
        tf.function(function, input_signature=[tables, query, last], autograph=False)
        for function, last in ((_shortlist, tf.TensorSpec([], tf.bool)), (_read, tf.TensorSpec([None, None], tf.int32)))
    )


def _shortlist(tables: Tables, query: Query, hide_seen: tf.Tensor) -> tf.Tensor:
    table = retrieval_table(tables)

    def find(people: People, _: slice) -> list[tf.Tensor]:
        scores = tf.matmul(people.retrieval_vectors(), table, transpose_b=True)
        seen = tf.stack([people.history.rows, tf.cast(people.history.columns, tf.int64)], axis=1)
        scores = tf.tensor_scatter_nd_sub(scores, seen, people.history.weights * tf.cast(hide_seen, tf.float32) * 1e9)
        values, best = tf.math.top_k(tf.pad(scores, [[0, 0], [0, BY_VECTOR]], constant_values=-1e9), BY_VECTOR)
        return [tf.concat([tf.where(values > -1e8, best, NO_ITEM), people.near_items(BY_STEPS)], axis=1)]

    return in_groups(find, tables, query, [tf.TensorSpec([None, BY_VECTOR + BY_STEPS], tf.int32)])[0]


def _read(tables: Tables, query: Query, items: tf.Tensor) -> tf.Tensor:
    like = tf.TensorSpec([None, 1 + BY_VECTOR + BY_STEPS + AT_RANDOM, len(SIGNALS)])
    return in_groups(lambda people, rows: [Pairs(people, items[rows]).signals()], tables, query, [like])[0]
