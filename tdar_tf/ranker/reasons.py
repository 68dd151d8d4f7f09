"""Why the ranker lists an item: the history item that lifts it most, and the words that they share."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tdar_tf.ranker.kinds import Reader, signed_log
from tdar_tf.ranker.signal import Signal, Vectors
from tdar_tf.ranker.tables import in_bank
from tdar_tf.retrieval.query import NO_ITEM, Query
from tdar_tf.retrieval.tables import first_values, pair_keys, ragged, row_ids
from tdar_tf.retrieval.words import heaviest_shared

ITEMS_WITH_WORDS = 50
# The word in place `p` of an item's telling words has the weight `1 / (p + _EVENNESS)`.
_EVENNESS = 4
_ASKED = 1000.0


def strongest_item(
    reader: Reader, signals: Sequence[Signal], items: tf.Tensor, score: Callable[[Reader, tf.Tensor], tf.Tensor]
) -> tf.Tensor:
    """`[B, C]`: the history item without whose part of the signals the score falls furthest, or `NO_ITEM`.

    There is none where the whole history adds less to the score than the item's own sales do.
    A leaning, such as towards the popular, is no item's part: it would make one bestseller the reason for another.
    """
    history, logarithmic = reader.query.items, reader.tables["logarithmic"]
    values = reader.signals(items)
    raw = tf.where(logarithmic, tf.sign(values) * tf.math.expm1(tf.abs(values)), values)
    # One empty place comes first, so that an empty history and one that lifts nothing both give `NO_ITEM`.
    named = tf.pad(history.to_tensor(NO_ITEM), [[0, 0], [1, 0]], constant_values=NO_ITEM)
    parts = ragged(_parts(reader, signals, items, raw), history.row_splits).to_tensor()
    parts = tf.pad(parts, [[0, 0], [1, 0], [0, 0], [0, 0]])

    def scores(variants: tf.Tensor) -> tf.Tensor:
        """`[B, V, C]` from raw signals `[B, V, C, S]`."""
        flat = tf.reshape(variants, [reader.count, tf.shape(variants)[1] * tf.shape(items)[1], len(signals)])
        return tf.reshape(score(reader, tf.where(logarithmic, signed_log(flat), flat)), tf.shape(variants)[:3])

    without_each = scores(raw[:, None] - parts)
    falls = without_each[:, :1] - without_each
    strongest = tf.gather(named, tf.math.top_k(tf.transpose(falls, [0, 2, 1])).indices[..., 0], batch_dims=1)

    unlinked = raw - tf.reduce_sum(parts, axis=1)
    usual = tf.where(in_bank(signals, "fact"), reader.tables["weights/centre"][0], unlinked)
    by_sales, ordinary = tf.unstack(scores(tf.stack([unlinked, usual], axis=1)), 2, axis=1)
    return tf.where(without_each[:, 0] - by_sales > by_sales - ordinary, strongest, NO_ITEM)


def _parts(reader: Reader, signals: Sequence[Signal], items: tf.Tensor, raw: tf.Tensor) -> tf.Tensor:
    """`[history items, C, S]`: what each adds to the signals of its row's `items`, before any logarithm."""
    asked, tables, places = reader.asked("history"), reader.tables, np.eye(len(signals), dtype=np.float32)
    theirs = tf.gather(items, asked.rows)
    # What a user did with the item itself is that item's part.
    itself = tf.cast(theirs == asked.ids[:, None], tf.float32)[..., None]
    parts = itself * tf.gather(raw, asked.rows) * in_bank(signals, "neighbours/user").astype(np.float32)
    if bank := reader.banks("neighbours").get("history"):
        owners, columns, weights, channels = reader.links("history", bank)
        weights = weights[..., None] * tf.one_hot(channels, in_bank(signals, bank).sum())
        hits = tf.cast(tf.gather(theirs, owners)[:, :, None] == columns[:, None], tf.float32)
        sums = tf.math.unsorted_segment_sum(tf.matmul(hits, weights), owners, tf.size(asked.ids))
        parts += tf.matmul(sums * reader.pooling("history", bank)[:, None], places[in_bank(signals, bank)])
    if bank := reader.banks("vectors").get("history"):
        table, owners = tables[f"{bank}/items"], tables[f"{bank}/owners"]
        pooled = tf.gather(table, asked.ids) * tf.matmul(reader.pooling("history", bank), owners, transpose_b=True)
        squares = tf.matmul(tf.square(tf.math.unsorted_segment_sum(pooled, asked.rows, reader.count)), owners)
        scales = tf.gather(tf.math.rsqrt(tf.maximum(squares, 1e-20)), asked.rows)
        cosines = np.array([isinstance(each, Vectors) and each.unit for each in signals])
        products = tf.matmul(tf.gather(table, theirs) * pooled[:, None], owners) * scales[:, None]
        parts += tf.matmul(products, (places * cosines)[in_bank(signals, bank)])
    return parts


def shared_words(table: tf.Tensor, query: Query, items: tf.Tensor, count: int) -> tf.Tensor:
    """Of each item's telling words in `table`, those of the request, and then those that the history stresses most."""
    weights = 1 / (np.arange(table.shape[1], dtype=np.float32) + _EVENNESS)
    history = first_values(query.items, ITEMS_WITH_WORDS)
    had = pair_keys(row_ids(history)[:, None], tf.gather(table, history.values))
    asked = pair_keys(row_ids(query.words), query.words.values)
    keys = tf.concat([tf.reshape(had, [-1]), asked], 0)
    own = tf.concat([tf.tile(weights, [tf.size(history.values)]), tf.fill([tf.size(asked)], _ASKED)], 0)
    return heaviest_shared(keys, own, tf.gather(table, items), weights, count)
