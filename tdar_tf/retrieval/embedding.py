"""The scorer of any model that gives each user and item a vector."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tdar_tf.retrieval.histories import fresh_items
from tdar_tf.retrieval.index import ExactIndex, Index, build_index, load_index, top_by_scan
from tdar_tf.retrieval.query import LIKE_THIS, NO_ITEM, Query
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.retrieval.tables import in_chunks, row_ids, seldom, stored, take
from tdar_tf.retrieval.words import Words, WordTables

Interaction = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

PAIRS_PER_CHUNK = 2**15


class EmbeddingScorer(Scorer):
    """Scores by the inner product, or by `interaction(user [B, D], items [B, C, D]) -> [B, C]`.

    Fresh items and free text move a user's vector, or for a visitor the average user's, with no training. A basket
    is such a visitor. "Like this" is the cosine of the items' vectors, so that no bestseller is like everything.

    Example:
        scorer = EmbeddingScorer(user_vectors, item_vectors).indexed()
    """

    def __init__(
        self,
        users: ArrayLike,
        items: ArrayLike | Index,
        interaction: Interaction | None = None,
        words: Words | None = None,
    ) -> None:
        index = items if isinstance(items, Index) else ExactIndex(items)
        super().__init__(index.item_count)
        self.index = index
        self.interaction = interaction
        self.words = None if words is None else WordTables(words)
        self.users = stored(users, tf.float32)
        self.centre = stored(tf.reduce_mean(self.users, axis=0), tf.float32)
        self.spread = stored(tf.norm(tf.math.reduce_std(self.users, axis=0)), tf.float32)

    def indexed(self, seed: int = 0) -> EmbeddingScorer:
        """The same scorer with a partitioned index, if the catalogue is large and an index can serve it."""
        if self.interaction is not None:
            return self
        scorer = EmbeddingScorer(self.users, build_index(self.item_vectors(tf.range(self.item_count)), seed))
        scorer.words = self.words
        return scorer

    def score(self, query: Query, items: tf.Tensor) -> tf.Tensor:
        scores, alike = self._scores(self.user_vectors(query), items), _asks_alike(query)

        def with_cosines() -> tf.Tensor:
            cosines = self._scores(self._subjects(query), items, _cosines)
            return tf.where(alike[:, None], cosines, scores)

        return tf.cond(tf.reduce_any(alike), seldom(with_cosines), lambda: scores)

    def candidates(self, query: Query, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        found, alike = self._search(self.user_vectors(query), count), _asks_alike(query)

        def with_nearest() -> tuple[tf.Tensor, ...]:
            table = _unit(self.item_vectors(tf.range(self.item_count)))
            nearest = top_by_scan(
                partial(tf.matmul, b=table, transpose_b=True), self._subjects(query), self.item_count, count
            )
            return tuple(tf.where(alike[:, None], *choices) for choices in zip(nearest, found, strict=True))

        items, scores = tf.cond(tf.reduce_any(alike), seldom(with_nearest), lambda: tuple(found))
        return items, scores

    def user_vectors(self, query: Query) -> tf.Tensor:
        known = query.user[:, None] >= 0
        start = tf.where(known, take(self.users, tf.maximum(query.user, 0)), self.centre)
        fresh = fresh_items(query)
        pull = tf.math.unsorted_segment_sum(_unit(self._pulls(fresh.values)), row_ids(fresh), fresh.nrows())
        # A few fresh items count for less beside a long stored history.
        share = tf.cast(fresh.row_lengths() / tf.maximum(query.items.row_lengths(), 1), tf.float32)
        pull = _unit(pull) * tf.sqrt(share)[:, None]
        if self.words is not None:
            pull += _unit(self.words.text_vectors(query.words))
        return start + self.spread * pull

    def item_vectors(self, items: tf.Tensor) -> tf.Tensor:
        return self.index.vectors(items)

    def shared_words(self, query: Query, items: tf.Tensor, count: int) -> tf.Tensor:
        if self.words is None:
            return tf.fill(tf.concat([tf.shape(items), [count]], 0), -1)
        return self.words.shared(query, fresh_items(query), items, count)

    def strongest_item(self, query: Query, items: tf.Tensor) -> tf.Tensor:
        width = tf.maximum(tf.reduce_max(query.items.row_lengths()), 1)
        history = query.items.to_tensor(NO_ITEM, shape=tf.stack([query.items.nrows(), width]))
        pulls = _unit(self._pulls(tf.maximum(history, 0)))
        influence = tf.matmul(self._pulls(items), pulls, transpose_b=True)
        influence = tf.where(history[:, None] >= 0, influence, tf.float32.min)
        strongest = tf.gather(history, tf.argmax(influence, axis=2), batch_dims=1)
        users = self.user_vectors(query)
        # The history is no reason for an item that the average user would get as soon.
        raised = self._scores(users, items) > self._scores(tf.broadcast_to(self.centre, tf.shape(users)), items)
        return tf.where(raised, strongest, NO_ITEM)

    def _search(self, users: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if self.interaction is None:
            return self.index.search(users, count)

        def score_all(some: tf.Tensor) -> tf.Tensor:
            return self._scores(some, tf.tile(tf.range(self.item_count)[None], [tf.shape(some)[0], 1]))

        return top_by_scan(score_all, users, self.item_count, count)

    def _subjects(self, query: Query) -> tf.Tensor:
        """`[B, D]`, the mean direction of each row's items."""
        vectors = _unit(self.item_vectors(query.items.values))
        return _unit(tf.math.unsorted_segment_sum(vectors, row_ids(query.items), query.items.nrows()))

    def _scores(self, users: tf.Tensor, items: tf.Tensor, function: Interaction | None = None) -> tf.Tensor:
        function = function or self.interaction

        def columns(start: tf.Tensor, stop: tf.Tensor) -> list[tf.Tensor]:
            vectors = self.item_vectors(items[:, start:stop])
            scores = tf.linalg.matvec(vectors, users) if function is None else function(users, vectors)
            return [tf.transpose(tf.cast(scores, tf.float32))]

        size = PAIRS_PER_CHUNK // tf.maximum(tf.shape(items)[0], 1)
        return tf.transpose(in_chunks(columns, tf.shape(items)[1], size, [tf.TensorSpec([None, None])])[0])

    def _pulls(self, items: tf.Tensor) -> tf.Tensor:
        """`[..., D]`, the change to the average user that raises each item's score most."""
        vectors = self.item_vectors(items)
        if self.interaction is None:
            return vectors
        flat = tf.reshape(vectors, [-1, 1, vectors.shape[-1]])
        users = tf.tile(self.centre[None], [tf.shape(flat)[0], 1])
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(users)
            scores = self.interaction(users, flat)
        pulls = tape.gradient(scores, users, unconnected_gradients="zero")
        return tf.reshape(pulls, tf.concat([tf.shape(items), self.centre.shape], 0))

    def save(self, folder: Path) -> None:
        """Writes everything but the interaction layer."""
        folder.mkdir(parents=True, exist_ok=True)
        words = {} if self.words is None else {name: getattr(self.words, name).numpy() for name in Words._fields}
        np.savez(folder / "embeddings.npz", users=self.users.numpy(), **words)
        self.index.save(folder / "index.npz")

    @classmethod
    def load(cls, folder: Path, interaction: Interaction | None = None) -> EmbeddingScorer:
        with np.load(folder / "embeddings.npz") as arrays:
            words = Words(*(arrays[name] for name in Words._fields)) if "vectors" in arrays else None
            return cls(arrays["users"], load_index(folder / "index.npz"), interaction, words)


def _asks_alike(query: Query) -> tf.Tensor:
    return tf.equal(tf.zeros_like(query.user) if query.purpose is None else query.purpose, LIKE_THIS)


def _cosines(directions: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
    return tf.linalg.matvec(_unit(vectors), directions)


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    return tf.math.l2_normalize(vectors, axis=-1)
