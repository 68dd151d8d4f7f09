"""Why an item was recommended, by the model's own weights."""

from collections.abc import Callable

import tensorflow as tf

from tdar_tf.retrieval.query import NO_ITEM, NOBODY
from tdar_tf.retrieval.tables import first_values, ragged, row_ids
from tdar_tf.signals.people import People, Query, in_groups
from tdar_tf.signals.sparse_ops import Tables, read_rows

# Each is scored as a query of its own, so this bounds the cost of a long history.
NEWEST_ITEMS_WEIGHED = 50


def shared_words(tables: Tables, query: Query, items: tf.Tensor, count: int) -> tf.Tensor:
    """`[B, C, count]`: the words that add most to the attention-weighted overlaps, then -1."""

    def find(people: People, rows: slice) -> list[tf.Tensor]:
        flat = tf.reshape(items[rows], [-1])
        words = read_rows(tables, "item_words", flat)
        owners = words.rows // tf.shape(items, tf.int64)[1]
        overlaps = tf.gather(people.words.at(words.columns), owners, batch_dims=1)
        terms = words.weights * tf.reduce_sum(overlaps, axis=1)
        splits = tf.searchsorted(words.rows, tf.range(tf.size(flat, tf.int64) + 1), out_type=tf.int64)
        terms, ids = (tf.pad(ragged(each, splits).to_tensor(), [[0, 0], [0, count]]) for each in (terms, words.columns))
        terms, best = tf.math.top_k(terms, count)
        return [tf.where(terms > 0, tf.gather(ids, best, batch_dims=1), -1)]

    (words,) = in_groups(find, tables, query, [tf.TensorSpec([None, count], tf.int32)])
    return tf.reshape(words, [tf.shape(items)[0], tf.shape(items)[1], count])


def strongest_item(score: Callable[[Query, tf.Tensor], tf.Tensor], query: Query, items: tf.Tensor) -> tf.Tensor:
    """`[B, C]`: the history item that, as someone's whole history, gives each item the highest score."""
    history = first_values(query.items, NEWEST_ITEMS_WEIGHED)
    each = tf.range(tf.size(history.values, tf.int64) + 1)
    no_words = ragged(tf.zeros([0], tf.int32), tf.zeros_like(each))
    alone = Query(tf.fill(tf.shape(history.values), NOBODY), ragged(history.values, each), no_words)
    scores = ragged(score(alone, tf.gather(items, row_ids(history))), history.row_splits)
    shape = [tf.size(query.user), NEWEST_ITEMS_WEIGHED]
    best = tf.argmax(scores.to_tensor(tf.float32.min, shape=tf.stack([*shape, tf.shape(items)[1]])), axis=1)
    return tf.gather(history.to_tensor(NO_ITEM, shape=tf.stack(shape)), best, batch_dims=1)
