"""A user's hidden likes among the candidates that serving would find, with signals that never saw them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tdar_tf.data.counts import padded
from tdar_tf.evaluation.metrics import HEADLINE_CUTOFF, ranking_metrics
from tdar_tf.ranker.folds import Fold
from tdar_tf.ranker.kinds import Reader
from tdar_tf.ranker.matrices import Dense, Sparse, entries, entry_rows, in_parallel
from tdar_tf.ranker.model import EMPTY, Ranker
from tdar_tf.ranker.shortlist import effort, search_tables, shortlist
from tdar_tf.ranker.signal import Neighbours, Signal
from tdar_tf.ranker.tables import Arrays, pack
from tdar_tf.retrieval.index import ExactIndex
from tdar_tf.retrieval.query import FOR_PERSON, NO_ITEM, Query
from tdar_tf.retrieval.tables import ragged

BY_VECTOR, BY_NEIGHBOURS, AT_RANDOM, HIDDEN = 28, 36, 24, 8
_USERS_AT_ONCE = 256
_IDEAL = (1 / np.log2(np.arange(HEADLINE_CUTOFF) + 2)).cumsum()


def make_lists(
    fold: Fold,
    signals: Sequence[Signal],
    names: Sequence[str],
    most: int | None,
    repeats: bool,
    rng: np.random.Generator,
) -> Arrays:
    """Lists for up to `most` users with a hidden like, as `Ranker.train_step` takes them, with `user` and `items`.

    A signal of `names` that the fold lacks is 0.
    """
    users = _chosen_users(fold, most, rng)
    tables = pack([_only_for(signal, users, fold.known.histories) for signal in signals])
    vectors, search = search_tables(signals, tables, np.array([[signal.prior for signal in signals]], np.float32))
    vectors[~fold.among, 0] = search["search/worth"][~fold.among, 0] = EMPTY
    index, tensors = (
        ExactIndex(vectors),
        {name: tf.constant(each) for name, each in (tables | search | effort(len(vectors))).items()},
    )
    del tables
    built = {signal.name: place for place, signal in enumerate(signals)}
    places, present = [built.get(name, 0) for name in names], np.array([name in built for name in names], np.float32)

    def lists_of(some: NDArray[np.int32], rng: np.random.Generator) -> Arrays:
        histories = fold.known.histories[some]
        reader = Reader(tensors, query_of(some, histories, repeats))
        listed, reached = shortlist(reader, index, tf.constant(BY_VECTOR), tf.constant(BY_NEIGHBOURS))
        listed = np.pad(listed, [(0, 0), (0, BY_VECTOR + BY_NEIGHBOURS - listed.shape[1])], constant_values=NO_ITEM)
        items, labels, offsets = _candidates(fold, fold.hidden[some], None if repeats else histories, listed, rng)
        read = reader.signals(tf.constant(items), reader.among(reached, tf.constant(items)))
        read = tf.cast(tf.gather(read, places, axis=2) * present, tf.float16)
        return {"user": some, "items": items, "signals": read.numpy(), "labels": labels, "offsets": offsets}

    parts = np.array_split(users, 1 + len(users) // _USERS_AT_ONCE)
    return joined(in_parallel(lists_of, zip(parts, rng.spawn(len(parts)), strict=True)))


def _only_for(signal: Signal, users: NDArray[np.int32], histories: Sparse) -> Signal:
    """Without the links that these users never follow, which in a large shop are most."""
    if not isinstance(signal, Neighbours) or signal.origin == "request":
        return signal
    rows, count = users if signal.origin == "user" else np.unique(histories[users].indices), signal.weights.shape[0]
    return replace(signal, weights=entries(rows, rows, np.ones(len(rows)), (count, count)) @ signal.weights)


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def query_of(users: NDArray[np.int32], histories: Sparse, repeats: bool) -> Query:
    items = ragged(tf.constant(histories.indices, tf.int32), tf.constant(histories.indptr, tf.int64))
    nothing = ragged(tf.zeros([0], tf.int32), tf.zeros([len(users) + 1], tf.int64))
    flags, purposes = tf.fill([len(users)], repeats), tf.fill([len(users)], FOR_PERSON)
    return Query(tf.constant(users), items, nothing, nothing, flags, purposes, tf.zeros([len(users)], tf.int64))


def _chosen_users(fold: Fold, most: int | None, rng: np.random.Generator) -> NDArray[np.int32]:
    """Those with a history come first. The others still teach what an item is worth to anyone."""
    users = rng.permutation(np.flatnonzero(np.diff(fold.hidden.indptr)))
    users = users[np.argsort(fold.known.activity[users] == 0, kind="stable")][:most]
    return np.sort(users).astype(np.int32)


def _candidates(
    fold: Fold, hidden: Sparse, seen: Sparse | None, listed: NDArray[np.int32], rng: np.random.Generator
) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.float32]]:
    """The shortlist, some hidden likes that it missed, and items drawn by popularity to stand for all the rest."""
    chances = (fold.known.popularity.astype(np.float64) ** 0.75 + 1) * fold.among
    chances /= chances.sum()
    drawn = rng.choice(len(chances), (len(listed), AT_RANDOM), p=chances)
    wanted = np.diff(hidden.indptr)
    rows, likes = entry_rows(hidden), hidden.indices
    missed = np.flatnonzero(~(listed[rows] == likes[:, None]).any(axis=1) & fold.among[likes])
    missed = missed[np.lexsort((rng.random(len(missed)), rows[missed]))]
    items = np.hstack([listed, padded(rows[missed], likes[missed], (len(listed), HIDDEN)), drawn]).astype(np.int32)
    extra = slice(listed.shape[1], listed.shape[1] + HIDDEN)

    labels = _holds(hidden, items).astype(np.float32)
    empty = (items < 0) | ~fold.among[items] | _repeated(items)
    empty[:, extra.stop :] |= labels[:, extra.stop :] > 0
    if seen is not None:
        empty |= _holds(seen, items)
    # As in NDCG, each user counts about the same, however many likes are hidden.
    labels *= ~empty / _IDEAL[np.minimum(wanted, HEADLINE_CUTOFF) - 1][:, None]
    labels[:, extra] *= np.maximum(np.bincount(rows[missed], minlength=len(listed)) / HIDDEN, 1)[:, None]
    # Off the shortlist, a hidden like is weighted as if it had been drawn. Otherwise the model would learn that an
    # item which resembles the history and is off the shortlist is always a hidden one.
    offsets = -np.log(np.maximum(1 - (1 - chances[items]) ** AT_RANDOM, 1e-30)).astype(np.float32)
    offsets[:, : extra.start] = 0
    return np.maximum(items, 0), labels, np.where(empty, np.float32(EMPTY), offsets)


def _holds(matrix: Sparse, items: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Whether each row of the matrix has each of its row's items."""
    width = np.int64(matrix.shape[1] + 1)
    return np.isin(np.arange(len(items))[:, None] * width + items, entry_rows(matrix) * width + matrix.indices)


def _repeated(items: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Whether the item stands earlier in its row."""
    order = np.argsort(items, axis=1, kind="stable")
    repeated = np.zeros(items.shape, bool)
    np.put_along_axis(repeated, order[:, 1:], np.diff(np.take_along_axis(items, order, 1)) == 0, 1)
    return repeated


class ListValidation:
    """`fit`'s `validation_data`: ranks each hidden like in its own list, which stands for the catalogue."""

    def __init__(self, lists: Arrays) -> None:
        self.lists = lists

    def __call__(self, model: Ranker) -> dict[str, float]:
        return self.figures(model({"signals": tf.constant(self.lists["signals"])}).numpy())

    def figures(self, scores: Dense) -> dict[str, float]:
        order = np.argsort(np.where(self.lists["offsets"] > EMPTY, -scores, np.inf), axis=1)
        liked, offsets = (np.take_along_axis(self.lists[name], order, 1) for name in ("labels", "offsets"))
        liked = liked > 0
        # A like's own weight counts too: off the shortlist, it is one of many that were not looked at.
        ranks = np.rint(np.exp(offsets).cumsum(axis=1).clip(1, HEADLINE_CUTOFF + 1)).astype(int) - 1
        hits = np.zeros((len(liked), HEADLINE_CUTOFF + 1), bool)
        hits[liked.nonzero()[0], ranks[liked]] = True
        metrics = ranking_metrics(hits[:, :-1], np.maximum(liked.sum(axis=1), 1), (2, HEADLINE_CUTOFF))
        return {name: float(metrics[name].sum() / max(len(hits), 1)) for name in ("ndcg@10", "f1@2")}
