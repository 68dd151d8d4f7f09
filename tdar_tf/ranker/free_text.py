"""What a request's text adds to a score. These signals stand outside the ranker, and are 0 without text."""

from dataclasses import replace

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tdar_tf.ranker.context import Context
from tdar_tf.ranker.examples import query_of
from tdar_tf.ranker.kinds import Reader
from tdar_tf.ranker.likes import Likes, Mask
from tdar_tf.ranker.linear import fit_linear
from tdar_tf.ranker.matrices import Dense, Sparse, diagonal, entries, entry_rows, top_per_row, unit_rows, with_data
from tdar_tf.ranker.mentions import mentions, rarity
from tdar_tf.ranker.model import EMPTY, Ranker
from tdar_tf.ranker.signal import Fact, Neighbours, Signal, Vectors
from tdar_tf.ranker.tables import Arrays, pack
from tdar_tf.ranker.wording import wording_of

# A word finds at most this many items, which bounds the cost of a request with common words.
HOLDERS = 4096
TOPICS, QUERIES, LONGEST_QUERY, NEAREST = 24, 1000, 3, 4
PENALTY = 0.003


def text_signals(likes: Likes, context: Context) -> list[Signal]:
    """With the priors that their weights start from."""
    text, said = wording_of(likes, context), likes.once(mentions, context)
    rare = rarity(said, context.words)
    by_word = (said @ diagonal(rare**0.5)).T.tocsr()
    # Among items that say a word equally, those that sell keep their place.
    by_word = top_per_row(by_word, HOLDERS, by_word.data * np.log(likes.popularity + 20)[by_word.indices])
    topics = unit_rows(text.topics[:, :TOPICS])
    return [
        Neighbours("asked_words", by_word, origin="request", logarithmic=False, prior=20, group="text"),
        Vectors(
            "asked_topics",
            topics,
            rows=unit_rows(text.items.T @ topics) * rare[:, None],
            origin="request",
            prior=2,
            group="text",
        ),
    ]


def learned_text(likes: Likes, context: Context, model: Ranker, lists: Arrays, seed: int) -> list[Signal]:
    """The signals, whose priors are now the weights that best find a hidden like from a few of its words.

    The ranker's own scores stay fixed, so a match gains what it takes to pass the person's other items.
    """
    if not context.has_text:
        return []
    signals, said, rng = text_signals(likes, context), likes.once(mentions, context), np.random.default_rng(seed)
    rows, places = ((lists["labels"] > 0) & (np.diff(said.indptr) > 0)[lists["items"]]).nonzero()
    some = rng.permutation(len(rows))[:QUERIES]
    if not len(some):
        return signals
    rows, places = rows[some], places[some]
    items, offsets = lists["items"][rows], lists["offsets"][rows]
    labels = np.eye(items.shape[1], dtype=np.float32)[places]
    # The one that is sought stands for itself alone.
    offsets *= 1 - labels
    sought, prior = lists["items"][rows, places], np.array([each.prior for each in signals])
    words, inexact = _words_for(sought, said, wording_of(likes, context).neighbours)
    values = _read(signals, made_up_queries(words @ diagonal(rarity(said, context.words)), rng), items, likes.shape[1])
    # A word that the item lacks only teaches the order of what comes after the matches.
    offsets[inexact[:, None] & (values[..., 0] > 0)] = EMPTY
    scores = model({"signals": lists["signals"][rows]}).numpy()
    weights = fit_linear(values, labels, offsets, prior, PENALTY, scores)
    return [replace(signal, prior=float(weight)) for signal, weight in zip(signals, weights, strict=True)]


def _words_for(items: NDArray[np.int32], said: Sparse, neighbours: Sparse) -> tuple[Sparse, Mask]:
    """The words to ask for each item: its own, or for the marked third those of its nearest items that it lacks."""
    own, inexact = said[items], np.arange(len(items)) % 3 == 2
    near = top_per_row(diagonal(inexact) @ neighbours[items], NEAREST) @ said
    words = diagonal(~inexact) @ own + near - near * (own > 0)
    words.eliminate_zeros()
    return words, inexact


def made_up_queries(said: Sparse, rng: np.random.Generator) -> Sparse:
    """Ones, for one to `LONGEST_QUERY` words of each row, which are mostly its heaviest."""
    luck = np.maximum(said.data, 1e-3) ** 4 / rng.exponential(size=said.nnz)
    said = top_per_row(with_data(said, luck), LONGEST_QUERY)
    rows = entry_rows(said)
    order = np.lexsort((-said.data, rows))
    kept = order[np.arange(said.nnz) - said.indptr[rows] <= rng.integers(LONGEST_QUERY, size=said.shape[0])[rows]]
    return entries(rows[kept], said.indices[kept], np.ones(len(kept)), said.shape)


def _read(signals: list[Signal], words: Sparse, items: NDArray[np.int32], item_count: int) -> Dense:
    tables = pack([Fact("none", np.zeros(item_count)), *signals])
    query = query_of(np.zeros(len(items), np.int32), words, repeats=False)
    reader = Reader({name: tf.constant(each) for name, each in tables.items()}, query._replace(words=query.items))
    return reader.signals(tf.constant(items)).numpy()[..., 1:]
