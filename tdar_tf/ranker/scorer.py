"""The ranker's scorer: a shortlist, re-scored from its signals."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tdar_tf.ranker import reasons
from tdar_tf.ranker.kinds import Reader, Tensors
from tdar_tf.ranker.matrices import Dense
from tdar_tf.ranker.shortlist import effort, search_tables, search_vectors, shortlist
from tdar_tf.ranker.signal import MAX_HISTORY, Fact, Signal, Vectors
from tdar_tf.ranker.storage import load_arrays, load_signals, save_arrays, save_signals
from tdar_tf.ranker.tables import Arrays, in_order, pack, pack_in_turn
from tdar_tf.retrieval.index import ExactIndex, Index, build_index, load_index
from tdar_tf.retrieval.query import NO_ITEM, Query, select
from tdar_tf.retrieval.scorer import Scorer
from tdar_tf.retrieval.tables import in_chunks, stored, take

LIMIT = 8.0
PAIRS_AT_ONCE, ROWS_AT_ONCE, CHUNKS_AT_ONCE = 4096, 48, 4
# A reason scores its item once for each item of the history.
USUAL_HISTORY = 128
# These even out a colour or a pattern in a title, so the variants of one product nearly coincide in them.
SAME_KIND = ("near_topics", "title_taste")

_ITEMS, _SCORES = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None])


class Weights(NamedTuple):
    """The ranker's function. `centre`, `scale` and `bias` are rows, and `linear` and `out` are columns."""

    centre: Any
    scale: Any
    linear: Any
    hidden: Any
    bias: Any
    out: Any


def logits(signals: tf.Tensor, weights: Weights) -> tf.Tensor:
    """`[..., 1]` from `[..., S]`. With a batch of lists, the weights may have a first axis too: one set for each."""
    inputs = tf.clip_by_value((signals - weights.centre) * weights.scale, -LIMIT, LIMIT)
    linear = tf.matmul(inputs, weights.linear)
    if not weights.hidden.shape[-1]:  # oneDNN ends the process on a product of width 0.
        return linear
    return linear + tf.matmul(tf.nn.elu(tf.matmul(inputs, weights.hidden) + weights.bias), weights.out)


class Head(NamedTuple):
    """How one purpose is scored: its `weights`, and the `slopes` of the linear stand-in that makes its shortlist."""

    weights: Weights
    slopes: Dense

    @classmethod
    def of(cls, weights: Weights) -> Head:
        return cls(weights, weights.linear[:, 0] * weights.scale[0])

    @classmethod
    def linear(cls, slopes: Dense, like: Weights) -> Head:
        nothing = Weights(*map(np.zeros_like, like))
        return cls(nothing._replace(scale=nothing.scale + 1, linear=slopes[:, None]), slopes)

    def plus(self, slopes: Dense, order: Sequence[int]) -> Head:
        """With more signals, which only add `slopes` times themselves, and then all signals in this `order`."""
        old, count = self.weights, len(slopes)
        weights = old._replace(
            centre=np.pad(old.centre, [(0, 0), (0, count)])[:, order],
            scale=np.pad(old.scale, [(0, 0), (0, count)], constant_values=1)[:, order],
            linear=np.vstack([old.linear, slopes[:, None]])[order],
            hidden=np.pad(old.hidden, [(0, count), (0, 0)])[order],
        )
        return Head(weights, np.append(self.slopes, slopes)[order])


class RankerScorer(Scorer):
    """Scores a shortlist from its signals, with one set of weights for each purpose.

    Args:
        signals: `in_order`.
        learned: the arrays of the weights and of the search.
    """

    file = "signals.json"
    skips_history = True

    def __init__(self, signals: Sequence[Signal], learned: Arrays, index: Index) -> None:
        super().__init__(index.item_count)
        # A function, because a module searches the lists that it holds for variables.
        self.signals: Callable[[], Sequence[Signal]] = lambda: signals
        self.index, self.max_history = index, int(learned["max_history"])
        self._learned = tuple(learned)
        arrays = chain(pack_in_turn(signals), learned.items())
        self.tables = {name: stored(each, tf.as_dtype(each.dtype)) for name, each in arrays}

    @classmethod
    def of(
        cls,
        signals: Sequence[Signal],
        person: Head | Weights,
        basket: Mapping[str, float] | None = None,
        text: Sequence[Signal] = (),
        telling_words: NDArray[np.int32] | None = None,
    ) -> RankerScorer:
        """A purpose with no weights of its own gets the person's.

        Args:
            basket: the weights of "bought with this", by name. Those of "like this" are the signals' `alike`.
            text: further signals, which add their `prior` times themselves for every purpose.
            telling_words: `[items, None]`, what `shared_words` chooses among.
        """
        person = person if isinstance(person, Head) else Head.of(person)
        own = np.array([[signal.alike, (basket or {}).get(signal.name, 0)] for signal in signals], np.float32).T
        heads = [person, *(Head.linear(each, person.weights) if each.any() else person for each in own)]
        names, signals = [signal.name for signal in (*signals, *text)], in_order([*signals, *text])
        order = [names.index(signal.name) for signal in signals]
        heads = [head.plus(np.array([signal.prior for signal in text], np.float32), order) for head in heads]
        dense = [signal for signal in signals if isinstance(signal, Fact | Vectors)]
        vectors, learned = search_tables(signals, pack(dense), np.stack([head.slopes for head in heads]))
        for name in Weights._fields:
            learned[f"weights/{name}"] = np.stack([getattr(head.weights, name) for head in heads])
        learned |= effort(len(vectors)) | {"max_history": np.array(MAX_HISTORY)}
        if telling_words is not None:
            learned["telling_words"] = telling_words
        return cls(signals, learned, ExactIndex(vectors))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_signals(folder, self.signals())
        save_arrays(folder / "weights.npz", {name: self.tables[name].numpy() for name in self._learned})
        self.index.save(folder / "index.npz")

    @classmethod
    def load(cls, folder: Path) -> RankerScorer:
        return cls(load_signals(folder), load_arrays(folder / "weights.npz"), load_index(folder / "index.npz"))

    def indexed(self, seed: int = 0) -> RankerScorer:
        """This scorer, with a partitioned index if the catalogue is large."""
        self.index = build_index(self.item_vectors(tf.range(self.item_count)), seed)
        return self

    def score(self, query: Query, items: tf.Tensor) -> tf.Tensor:
        """A long row of items is cut into several, each with the same query."""
        count, width = tf.unstack(tf.shape(items))
        cuts = tf.maximum((width + PAIRS_AT_ONCE - 1) // PAIRS_AT_ONCE, 1)
        length = (width + cuts - 1) // cuts
        parts = tf.reshape(tf.pad(items, [[0, 0], [0, cuts * length - width]]), [count * cuts, length])

        def rescore(reader: Reader, rows: slice) -> list[tf.Tensor]:
            return [self._scores(reader, reader.signals(parts[rows]))]

        (scores,) = self._in_chunks(rescore, select(query, tf.range(count * cuts) // cuts), length, [_SCORES])
        return tf.reshape(scores, [count, cuts * length])[:, :width]

    def candidates(self, query: Query, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.eligible_candidates(query, count, tf.range(1 + self.item_count) > 0)

    def eligible_candidates(self, query: Query, count: tf.Tensor, eligible: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        def rescore(reader: Reader, _: slice) -> list[tf.Tensor]:
            items, reached = shortlist(reader, self.index, *tf.unstack(count + reader.tables["search/extra"]))
            # A narrow filter leaves few of a long shortlist, so those move to the front and are scored alone.
            wanted = tf.cast(tf.gather(eligible, items + 1), tf.int32)
            kept = tf.math.top_k(wanted, tf.maximum(tf.reduce_max(tf.reduce_sum(wanted, axis=1)), 1)).indices
            padding = [[0, 0], [0, tf.shape(items)[1] - tf.shape(kept)[1]]]
            items, given = (tf.gather(each, kept, batch_dims=1) for each in (items, reached.given))
            scores = self._scores(reader, reader.signals(tf.maximum(items, 0), reached._replace(given=given).linked()))
            return [tf.pad(items, padding, constant_values=NO_ITEM), tf.pad(scores, padding)]

        items, scores = self._in_chunks(rescore, query, count, [_ITEMS, _SCORES])
        return items, scores

    def user_vectors(self, query: Query) -> tf.Tensor:
        return search_vectors(Reader(self._read(), query))

    def item_vectors(self, items: tf.Tensor) -> tf.Tensor:
        return self.index.vectors(items)

    def likeness_vectors(self, items: tf.Tensor) -> tf.Tensor:
        """The signals of `SAME_KIND` side by side, or without those the vectors that "like this" compares."""
        compared = [each for each in self.signals() if isinstance(each, Vectors) and each.origin == "history"]
        weights = np.array([each.name in SAME_KIND for each in compared], np.float32)
        if weights.sum() < len(SAME_KIND):
            weights = np.array([each.alike for each in compared], np.float32)
        if not weights.any():
            return super().likeness_vectors(items)
        by_dimension = np.repeat(weights, [each.items.shape[1] for each in compared])
        vectors = take(self.tables["vectors/history/items"], items) * np.sqrt(by_dimension)
        return tf.math.l2_normalize(tf.gather(vectors, np.flatnonzero(by_dimension), axis=-1), axis=-1)

    def shared_words(self, query: Query, items: tf.Tensor, count: int) -> tf.Tensor:
        if "telling_words" not in self.tables:
            return tf.fill(tf.concat([tf.shape(items), [count]], 0), -1)
        return reasons.shared_words(tf.convert_to_tensor(self.tables["telling_words"]), query, items, count)

    def strongest_item(self, query: Query, items: tf.Tensor) -> tf.Tensor:
        def explain(reader: Reader, rows: slice) -> list[tf.Tensor]:
            return [reasons.strongest_item(reader, self.signals(), items[rows], self._scores)]

        return self._in_chunks(explain, query, tf.shape(items)[1] * USUAL_HISTORY, [_ITEMS])[0]

    def _read(self) -> Tensors:
        return {name: tf.convert_to_tensor(table) for name, table in self.tables.items()}

    def _scores(self, reader: Reader, signals: tf.Tensor) -> tf.Tensor:
        weights = (tf.gather(reader.tables[f"weights/{name}"], reader.query.purpose) for name in Weights._fields)
        return logits(signals, Weights(*weights))[:, :, 0]

    def _in_chunks(
        self,
        read: Callable[[Reader, slice], list[tf.Tensor]],
        query: Query,
        width: tf.Tensor,
        like: list[tf.TensorSpec],
    ) -> list[tf.Tensor]:
        """A few rows at a time, so that their candidates' vectors stay in the processor's cache."""
        tables = self._read()

        def chunk(start: tf.Tensor, stop: tf.Tensor) -> list[tf.Tensor]:
            return read(Reader(tables, select(query, tf.range(start, stop))), slice(start, stop))

        size = tf.minimum(PAIRS_AT_ONCE // tf.maximum(width, 1), ROWS_AT_ONCE)
        return in_chunks(chunk, tf.size(query.user), size, like, CHUNKS_AT_ONCE)
