"""The seam between a model and the Recommender."""

import tensorflow as tf

from tdar_tf.retrieval.contract import MAX_HISTORY
from tdar_tf.retrieval.query import Query


class Scorer(tf.Module):
    """Scores items for queries. It knows nothing of string ids, filters, ties or the fallback.

    Only `score` is required. A pair's score never depends on the other items or queries in the call.

    Attributes:
        max_history: how many of a person's newest items a query holds. All of them stay masked.
        skips_history: whether `candidates` itself leaves out a row's `items` unless it has `repeats`, so that it need
            not be asked for more on their account.
    """

    max_history = MAX_HISTORY
    skips_history = False

    def __init__(self, item_count: int) -> None:
        super().__init__()
        self.item_count = item_count

    def score(self, query: Query, items: tf.Tensor) -> tf.Tensor:
        """Finite float32 scores `[B, C]` of the valid int32 `items` `[B, C]`."""
        raise NotImplementedError

    def candidates(self, query: Query, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Distinct items `[B, C]` that should hold each query's best `count`, in any order, and their scores.

        `NO_ITEM` marks an empty place. From `count >= item_count` on, every item that is not skipped is there.
        """
        items = tf.tile(tf.range(self.item_count)[None], [tf.shape(query.user)[0], 1])
        return items, self.score(query, items)

    def eligible_candidates(self, query: Query, count: tf.Tensor, eligible: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """As `candidates`, but it need not score an item whose flag in `eligible` `[1 + items]` is off."""
        return self.candidates(query, count)

    def user_vectors(self, query: Query) -> tf.Tensor:
        """`[B, D]`, whose inner product with `item_vectors` retrieves candidates."""
        raise NotImplementedError

    def item_vectors(self, items: tf.Tensor) -> tf.Tensor:
        """`[..., D]` for int32 `items` of any shape."""
        raise NotImplementedError

    def likeness_vectors(self, items: tf.Tensor) -> tf.Tensor:
        """`[..., D]`, whose cosine is near 1 for items that a shopper would take for the same thing."""
        return self.item_vectors(items)

    def shared_words(self, query: Query, items: tf.Tensor, count: int) -> tf.Tensor:
        """Vocabulary ids `[B, C, count]` that query and item share, heaviest first, -1 where they run out."""
        raise NotImplementedError

    def strongest_item(self, query: Query, items: tf.Tensor) -> tf.Tensor:
        """`[B, C]`, the history item that counted most for each item, or `NO_ITEM` if it is there as a bestseller."""
        raise NotImplementedError
