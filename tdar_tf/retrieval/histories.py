"""Users' stored items: a capped list for scoring, and the complete set for masking."""

from typing import NamedTuple

import numpy as np
import polars as pl
import tensorflow as tf

from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.query import NOBODY
from tdar_tf.retrieval.tables import RaggedTable, distinct, find, keep_values, pair_keys, row_ids, spans, stored, take


class Query(NamedTuple):
    user: tf.Tensor
    items: tf.RaggedTensor
    words: tf.RaggedTensor
    fresh: tf.Tensor


class Histories(tf.Module):
    """Each table's first row is empty and stands for `NOBODY`, so a user's own row is `user + 1`."""

    def __init__(self, catalogue: Catalogue, cap: int) -> None:
        super().__init__()
        self.cap = cap
        rows = len(catalogue.user_ids) + 1
        pairs = catalogue.pairs
        recent = pairs.filter("liked").group_by("user", maintain_order=True).head(cap)
        lengths = np.bincount(recent["user"].to_numpy() + 1, minlength=rows)
        self.recent = RaggedTable(recent["item"].to_numpy(), np.append(0, lengths.cumsum()))

        by_key = pairs.sort("user", "item")
        keys = pair_keys(by_key["user"].to_numpy(), by_key["item"].to_numpy())
        self.keys = stored(np.append(keys, tf.int64.max), tf.int64)
        self.liked = stored(np.append(by_key["liked"].to_numpy(), False), tf.bool)
        self.seen_count, self.disliked_count = (
            stored(np.bincount(part["user"].to_numpy() + 1, minlength=rows), tf.int32)
            for part in (pairs, pairs.filter(~pl.col("liked")))
        )

    def query(self, user: tf.Tensor, given: tf.RaggedTensor, words: tf.RaggedTensor) -> Query:
        """Puts the request's new items before the stored ones. Someone with no liked row becomes `NOBODY`."""
        seen, _ = find(tf.convert_to_tensor(self.keys), pair_keys(tf.gather(user, row_ids(given)), given.values))
        fresh = distinct(keep_values(given, ~seen))
        recent = self.recent.rows(user + 1)
        fresh_count = tf.minimum(fresh.row_lengths(), self.cap)
        recent_count = recent.row_lengths()

        starts = tf.stack([fresh.row_starts(), recent.row_starts() + tf.size(fresh.values, tf.int64)], axis=1)
        lengths = tf.stack([fresh_count, tf.minimum(recent_count, self.cap - fresh_count)], axis=1)
        splits, positions = spans(tf.reshape(starts, [-1]), tf.reshape(lengths, [-1]))
        values = tf.gather(tf.concat([fresh.values, recent.values], 0), positions)
        items = tf.RaggedTensor.from_row_splits(values, splits[::2], validate=False)
        return Query(tf.where(recent_count > 0, user, NOBODY), items, words, tf.cast(fresh_count, tf.int32))

    def hides(self, user: tf.Tensor, items: tf.Tensor, include_seen: tf.Tensor) -> tf.Tensor:
        """`[B, C]`, true for a seen item, or only for a disliked one where `include_seen` is set."""
        seen, places = find(tf.convert_to_tensor(self.keys), pair_keys(user[:, None], items))
        return seen & ~(include_seen[:, None] & take(self.liked, places))

    def hidden_count(self, user: tf.Tensor, include_seen: tf.Tensor) -> tf.Tensor:
        """`[B]`, how many items of the whole catalogue `hides` marks."""
        return tf.where(include_seen, take(self.disliked_count, user + 1), take(self.seen_count, user + 1))


def is_stranger(query: Query) -> tf.Tensor:
    """`[B]`, true where neither an item nor a word is known."""
    return tf.equal(query.items.row_lengths() + query.words.row_lengths(), 0)
