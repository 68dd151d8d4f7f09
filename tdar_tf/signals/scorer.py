"""The default recipe's scorer: a shortlist by vectors and by steps from the history, re-scored from its signals."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from tdar_tf.layers.interactions import SignalInteraction
from tdar_tf.retrieval.index import ExactIndex, Index, build_index, load_index
from tdar_tf.retrieval.query import NO_ITEM
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.retrieval.tables import in_chunks, pair_keys, stored
from tdar_tf.signals.evidence import Arrays
from tdar_tf.signals.people import People, Query, in_groups, retrieval_table
from tdar_tf.signals.reading import Pairs
from tdar_tf.signals.reasons import shared_words, strongest_item
from tdar_tf.signals.scaling import scaled
from tdar_tf.signals.sparse_ops import Tables

SCORE_ALL_UP_TO = 2000
EXTRA_BY_VECTOR, EXTRA_BY_STEPS = 64, 16
ITEMS_AT_ONCE = 2048
# Nothing was learned about an item with no like and no word, so it goes last.
UNDESCRIBED = -100.0

_LISTS = tf.RaggedTensorSpec([None, None], tf.int32)
_ITEMS, _SCORES = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None])


class SignalScorer(Scorer):
    """Scores by a trained `SignalInteraction`.

    Args:
        tables: the evidence, with the trained `embeddings` and the signals' `scaling`.
        weights: the interaction function's.
    """

    file = "signals.npz"

    def __init__(self, tables: Arrays, weights: list[np.ndarray], index: Index | None = None) -> None:
        super().__init__(len(tables["facts"]))
        self.tables = {name: stored(table, tf.as_dtype(table.dtype)) for name, table in tables.items()}
        self.index = index or ExactIndex(retrieval_table(tables))
        signals, units = weights[1].shape
        self.function = SignalInteraction(signals, tables["embeddings"].shape[1], units)
        self.function.dtype_policy = "float32"
        self.function.set_weights(weights)
        signature = [Query(tf.TensorSpec([None], tf.int32), _LISTS, _LISTS), _ITEMS, tf.TensorSpec([], tf.int32)]
        # Lists and single pairs share one trace.
        self._rescored = tf.function(self._rescore, input_signature=signature, autograph=False)

    def indexed(self, seed: int = 0) -> "SignalScorer":
        """This scorer, with a partitioned index if the catalogue is large."""
        self.index = build_index(self.item_vectors(tf.range(self.item_count)), seed)
        return self

    def score(self, query: Query, items: tf.Tensor) -> tf.Tensor:
        return self._rescored(Query(*query[:3]), items, 0)[1]

    def candidates(self, query: Query, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if self.item_count <= SCORE_ALL_UP_TO:
            return super().candidates(query, count)
        found, _ = self.index.search(self.user_vectors(query), count + EXTRA_BY_VECTOR)
        return self._rescored(Query(*query[:3]), found, tf.minimum(count, ITEMS_AT_ONCE) + EXTRA_BY_STEPS)

    def user_vectors(self, query: Query) -> tf.Tensor:
        return People(self._read(), query).retrieval_vectors()

    def item_vectors(self, items: tf.Tensor) -> tf.Tensor:
        return self.index.vectors(items)

    def shared_words(self, query: Query, items: tf.Tensor, count: int) -> tf.Tensor:
        return shared_words(self._read(), query, items, count)

    def strongest_item(self, query: Query, items: tf.Tensor) -> tf.Tensor:
        return strongest_item(self.score, query, items)

    def _read(self) -> Tables:
        return {name: tf.convert_to_tensor(table) for name, table in self.tables.items()}

    def _rescore(self, query: Query, items: tf.Tensor, by_steps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """These items, then up to `by_steps` others that lie near the history, and the scores of them all."""

        def rescore(people: People, rows: slice) -> list[tf.Tensor]:
            given = items[rows]
            both = tf.concat([given, _absent(people.near_items(by_steps), given)], axis=1)

            def some_columns(first: tf.Tensor, last: tf.Tensor) -> list[tf.Tensor]:
                return [tf.transpose(self._scores(Pairs(people, tf.maximum(both[:, first:last], 0))))]

            people.prepare()
            (scores,) = in_chunks(some_columns, tf.shape(both)[1], ITEMS_AT_ONCE, [_SCORES])
            return [both, tf.transpose(scores)]

        found, scores = in_groups(rescore, self._read(), query, [_ITEMS, _SCORES])
        return found, scores

    def _scores(self, pairs: Pairs) -> tf.Tensor:
        people, tables = pairs.people, pairs.tables
        user = people.history.total(tables["embeddings"], people.count) / tf.maximum(people.history_length, 1)[:, None]
        signals = scaled(pairs.signals(), tables["scaling"])
        logits = self.function(user, tf.gather(tables["embeddings"], pairs.items), signals)
        return logits + pairs.relevance() + UNDESCRIBED * (1 - tf.gather(tables["described"], pairs.items))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(folder / self.file, **{name: table.numpy() for name, table in self.tables.items()})
        np.savez(folder / "function.npz", *self.function.get_weights())
        self.index.save(folder / "index.npz")

    @classmethod
    def load(cls, folder: Path) -> "SignalScorer":
        with np.load(folder / cls.file) as tables, np.load(folder / "function.npz") as weights:
            return cls(dict(tables), list(weights.values()), load_index(folder / "index.npz"))


def _absent(items: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """`items`, with `NO_ITEM` for each that its row of `others` holds."""
    rows = tf.range(tf.shape(items)[0])[:, None]
    earlier, later = (tf.reshape(pair_keys(rows, part), [-1]) for part in (others, items))
    _, groups = tf.unique(tf.concat([earlier, later], 0))
    earlier_groups, later_groups = tf.split(groups, [tf.size(earlier), -1])
    return tf.where(tf.reshape(later_groups > tf.reduce_max(earlier_groups), tf.shape(items)), items, NO_ITEM)
