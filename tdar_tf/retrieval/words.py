"""The words behind an embedding model: for requests in free text, and for reasons."""

from typing import NamedTuple

import tensorflow as tf
from numpy.typing import ArrayLike

from tdar_tf.retrieval.query import Query
from tdar_tf.retrieval.tables import first_values, pair_keys, row_ids, stored, take

# Each brings all its words, so this bounds the memory of a full batch.
FRESH_ITEMS_WITH_WORDS = 20


class Words(NamedTuple):
    """What word attention learned, as arrays.

    Attributes:
        vectors: `[V, D]`, each vocabulary word as a user vector.
        user_words, item_words: each row's word ids, padded with -1.
        user_weights, item_weights: the attention that each of those words gets.
    """

    vectors: ArrayLike
    user_words: ArrayLike
    user_weights: ArrayLike
    item_words: ArrayLike
    item_weights: ArrayLike


class WordTables(tf.Module):
    """`Words` in variables."""

    def __init__(self, words: Words) -> None:
        super().__init__()
        self.vectors = stored(words.vectors, tf.float32)
        self.user_words = stored(words.user_words, tf.int32)
        self.user_weights = stored(words.user_weights, tf.float32)
        self.item_words = stored(words.item_words, tf.int32)
        self.item_weights = stored(words.item_weights, tf.float32)

    def text_vectors(self, words: tf.RaggedTensor) -> tf.Tensor:
        """`[B, D]`, the sum of each row's word vectors."""
        vectors = tf.convert_to_tensor(self.vectors)
        return tf.sparse.segment_sum(vectors, words.values, row_ids(words), num_segments=words.nrows())

    def shared(self, query: Query, fresh: tf.RaggedTensor, items: tf.Tensor, count: int) -> tf.Tensor:
        """Word ids `[B, C, count]`, by the product of the person's weight and the item's, then -1."""
        own = self._own_words(query, fresh)
        return heaviest_shared(*own, take(self.item_words, items), take(self.item_weights, items), count)

    def _own_words(self, query: Query, fresh: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
        """(row, word) keys and weights from a user's reviews, their fresh items and their request's text."""
        user = tf.maximum(query.user, 0)
        fresh = first_values(fresh, FRESH_ITEMS_WITH_WORDS)
        text_rows, fresh_rows = row_ids(query.words), row_ids(fresh)
        keys = (
            pair_keys(tf.range(tf.size(user))[:, None], take(self.user_words, user)),
            pair_keys(fresh_rows[:, None], take(self.item_words, fresh.values)),
            pair_keys(text_rows, query.words.values),
        )
        weights = (
            tf.where(query.user[:, None] >= 0, take(self.user_weights, user), 0.0),
            take(self.item_weights, fresh.values) * _share(query.items, fresh_rows)[:, None],
            _share(query.words, text_rows),
        )
        flat_keys, flat_weights = (
            tf.concat([tf.reshape(part, [-1]) for part in parts], 0) for parts in (keys, weights)
        )
        return flat_keys, flat_weights


def heaviest_shared(
    own_keys: tf.Tensor, own_weights: tf.Tensor, words: tf.Tensor, weights: tf.Tensor, count: int
) -> tf.Tensor:
    """Of the items' `words` `[B, C, None]`, the `count` with the most weight times that of their (row, word) keys."""
    item_keys = pair_keys(tf.range(tf.shape(words)[0])[:, None, None], words)
    keys, groups = tf.unique(tf.concat([own_keys, tf.reshape(item_keys, [-1])], 0))
    own_groups, item_groups = tf.split(groups, [tf.size(own_keys), -1])
    totals = tf.math.unsorted_segment_sum(own_weights, own_groups, tf.size(keys))
    weights = tf.reshape(tf.gather(totals, item_groups), tf.shape(words)) * weights

    padding = [[0, 0], [0, 0], [0, count]]
    weights, best = tf.math.top_k(tf.pad(tf.where(words >= 0, weights, 0.0), padding), count)
    return tf.where(weights > 0, tf.gather(tf.pad(words, padding), best, batch_dims=2), -1)


def _share(lists: tf.RaggedTensor, rows: tf.Tensor) -> tf.Tensor:
    return 1 / tf.cast(tf.gather(lists.row_lengths(), rows), tf.float32)
