"""The one shortlist, for training and for serving: the best items by a linear stand-in for the ranker."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import tensorflow as tf
from scipy import linalg

from tdar_tf.ranker.kinds import Reached, Reader, signed_log
from tdar_tf.ranker.matrices import Dense
from tdar_tf.ranker.signal import Fact, Neighbours, Signal, Vectors
from tdar_tf.ranker.tables import Arrays, in_bank
from tdar_tf.retrieval.index import PARTITION_FROM, Index
from tdar_tf.retrieval.query import NO_ITEM
from tdar_tf.retrieval.tables import marked

READ_KINDS = (Fact, Vectors, Neighbours)
SEARCH_DIMENSIONS = 64
_ITEMS_FOR_AXES = 8192


def effort(item_count: int) -> Arrays:
    """How many links a short history follows, and how many more candidates than were asked for come by each way.

    A large catalogue gives up about 1% of the quality, and ranks twice as fast.
    """
    links, *extra = (3072, 64, 48) if item_count < PARTITION_FROM else (1024, 16, 24)
    return {"links": np.array(links), "search/extra": np.array(extra, np.int32)}


def search_tables(signals: Sequence[Signal], tables: Arrays, weights: Dense) -> tuple[Dense, Arrays]:
    """The items' search vectors, and the tables that turn a query into one, from `weights` `[purposes, signals]`.

    A search vector is the item's own worth for each purpose, and then the main axes of all its weighted vectors.
    """
    worth = tables["fact/values"] @ weights[:, in_bank(signals, "fact")].T
    worth -= worth.mean(axis=0)
    banks = list(dict.fromkeys(signal.bank for signal in signals if signal.bank.startswith("vectors")))
    by_dimension = np.hstack([weights[:, in_bank(signals, bank)] @ tables[f"{bank}/owners"].T for bank in banks])
    # The axes are chosen for a person's plain request. What else is asked is projected on them.
    plain = np.concatenate([np.full(len(tables[f"{bank}/owners"]), bank != "vectors/request") for bank in banks])
    emphasis = np.sqrt(np.maximum(np.abs(by_dimension[0]), 0.1 * np.abs(by_dimension).max(axis=0)) * plain + 1e-4)
    vectors = np.hstack([tables[f"{bank}/items"] for bank in banks])
    # The items that are worth more are also the likelier to be in a history or a list.
    sample = vectors[np.argsort(-worth[:, 0], kind="stable")[:_ITEMS_FOR_AXES]] * emphasis
    axes = linalg.eigh(sample.T @ sample)[1][:, ::-1][:, : SEARCH_DIMENSIONS - len(weights)]
    own = np.zeros((len(axes), len(weights)), np.float32)
    arrays = {
        "search/constant": np.eye(len(weights), len(weights) + axes.shape[1]),
        "search/weights": by_dimension / emphasis,
        "search/axes": np.hstack([own, axes]),
        "search/neighbours": weights[:, in_bank(signals, "neighbours")],
        "search/worth": worth,
    }
    searched = np.hstack([worth, vectors @ (axes * emphasis[:, None])], dtype=np.float32)
    return searched, {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}


def search_vectors(reader: Reader) -> tf.Tensor:
    """`[B, D]`, to be multiplied with the items' search vectors."""
    constant, weights = (
        tf.gather(reader.tables[f"search/{name}"], reader.query.purpose) for name in ("constant", "weights")
    )
    return constant + tf.matmul(tf.concat(list(reader.vectors.values()), 1) * weights, reader.tables["search/axes"])


def shortlist(reader: Reader, index: Index, by_vector: tf.Tensor, by_links: tf.Tensor) -> tuple[tf.Tensor, Reached]:
    """Distinct items `[B, C]`, with `NO_ITEM` in empty places, and all that was reached, with them as `given`.

    A history's own items are left out, unless its row allows repeats.
    """
    query, tables, history = reader.query, reader.tables, reader.asked("history")
    found, _ = index.search(search_vectors(reader), by_vector)
    hidden = tf.gather(reader.keys(history.rows, history.ids), marked(~tf.gather(query.repeats, history.rows)))
    # An empty place repeats the row's first item, so that it brings no pair of its own.
    reached = reader.reach(tf.where(found >= 0, found, tf.maximum(found[:, :1], 0)), hidden)
    rows, items = reached.keys // reader.item_count, reached.keys % reader.item_count
    purposes = tf.gather(query.purpose, rows)
    count, pairs = tables["search/worth"].shape[1], tf.range(tf.size(items))
    linked = tf.zeros_like(pairs, tf.float32)
    if reached.signals.shape[1]:  # oneDNN ends the process on a product of width 0.
        by_purpose = tf.matmul(signed_log(reached.signals), tables["search/neighbours"], transpose_b=True)
        linked = tf.gather(tf.reshape(by_purpose, [-1]), pairs * count + purposes)
    worth = tf.gather(tf.reshape(tables["search/worth"], [-1]), items * count + purposes)

    def at(values: tf.Tensor, places: tf.Tensor, empty: float) -> tf.Tensor:
        return tf.gather(tf.concat([[empty], values], 0), places + 1)

    others = [tf.fill([reader.count, by_links], -1)]
    for start, end in pairwise(reached.ends):
        splits = start + tf.searchsorted(rows[start:end], tf.range(reader.count + 1))
        places = splits[:-1, None] + tf.range(tf.maximum(tf.reduce_max(splits[1:] - splits[:-1]), 0))
        others.append(tf.where(places < splits[1:, None], places, -1))
    places = tf.concat(others, 1)
    best = tf.math.top_k(at(worth + linked, places, tf.float32.min), by_links).indices
    searched = tf.where((found >= 0) & (reached.given >= tf.size(hidden)), reached.given, -1)
    places = tf.concat([searched, tf.gather(places, best, batch_dims=1)], 1)
    return at(items, places, NO_ITEM), reached._replace(given=tf.maximum(places, 0))
