"""Users' stored items: a capped list for scoring, and the complete set for masking."""

import numpy as np
import polars as pl
import tensorflow as tf

from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.query import NOBODY, Query
from tdar_tf.retrieval.tables import (
    RaggedTable,
    distinct,
    find,
    first_values,
    joined_rows,
    keep_values,
    pair_keys,
    ragged,
    row_ids,
    spans,
    stored,
    take,
)


class Histories(tf.Module):
    """Each table's first row is empty and stands for `NOBODY`, so a user's own row is `user + 1`."""

    def __init__(self, catalogue: Catalogue, cap: int) -> None:
        super().__init__()
        self.cap = cap
        rows = len(catalogue.user_ids) + 1
        recent = catalogue.pairs.filter("liked").group_by("user", maintain_order=True).head(cap)
        self.recent = RaggedTable.of_pairs(recent["user"].to_numpy() + 1, recent["item"].to_numpy(), rows)

        pairs = catalogue.all_pairs()
        keys = pair_keys(pairs["user"].to_numpy(), pairs["item"].to_numpy())
        self.keys = stored(np.append(keys, tf.int64.max), tf.int64)
        self.liked, self.learned = (stored(np.append(pairs[name], False), tf.bool) for name in ("liked", "learned"))
        self.seen_count, self.disliked_count = (
            stored(np.bincount(part["user"].to_numpy() + 1, minlength=rows), tf.int32)
            for part in (pairs, pairs.filter(~pl.col("liked")))
        )

    def query(
        self, user: tf.Tensor, given: tf.RaggedTensor, words: tf.RaggedTensor, repeats: tf.Tensor, purpose: tf.Tensor
    ) -> Query:
        """Puts the request's new items before the stored ones. Someone with no liked row becomes `NOBODY`."""
        given = distinct(given)
        seen, places = find(tf.convert_to_tensor(self.keys), pair_keys(tf.gather(user, row_ids(given)), given.values))
        fresh = keep_values(given, ~seen | (take(self.liked, places) & ~take(self.learned, places)))
        recent = self.recent.rows(user + 1)
        return Query(
            user=tf.where(recent.row_lengths() > 0, user, NOBODY),
            items=joined_rows(fresh, recent, self.cap),
            words=words,
            sent=first_values(given, self.cap),
            repeats=repeats,
            purpose=purpose,
            fresh=tf.minimum(fresh.row_lengths(), self.cap),
        )

    def seen(self, user: tf.Tensor) -> tf.RaggedTensor:
        """Every item of each user."""
        keys = tf.convert_to_tensor(self.keys)
        splits, places = spans(find(keys, pair_keys(user, 0))[1], tf.cast(take(self.seen_count, user + 1), tf.int64))
        return ragged(tf.cast(tf.gather(keys, places) % 2**32, tf.int32), splits)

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


def fresh_items(query: Query) -> tf.RaggedTensor:
    """The items that no stored vector accounts for: all of a visitor's, and those that a user's request added."""
    added = 0 if query.fresh is None else query.fresh
    return first_values(query.items, tf.where(query.user < 0, query.items.row_lengths(), added))
