"""From some rows to the tables that signals are read from. Their size follows the number of rows."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tdar_tf.signals.matrices import (
    Dense,
    Sparse,
    column_factors,
    diagonal,
    in_blocks,
    top_of_product,
    unit_rows,
    with_data,
)
from tdar_tf.signals.rows import Rows
from tdar_tf.signals.transfer import SourceWords
from tdar_tf.signals.wording import Wording

Arrays: TypeAlias = dict[str, NDArray[Any]]

NEIGHBOURS = 64
COMPANIONS = 24
FACTORS = 32
# The leading columns of a decomposition are the surest, so they make signals of their own.
BROAD = 16
# The columns of the "facts" table.
FACTS = (
    "popularity",
    "fan_activity",
    "review_length",
    "typical_wording",
    "source_appeal",
    "trend",
    "short_trend",
    "age",
)
# A like's weight falls by a factor of e once this share of all likes has come after it.
FADING, SHORT_FADING = 0.15, 0.03


@dataclass(frozen=True)
class Lexicon:
    """What is known of the words before any pair is read.

    Attributes:
        vectors: the fixed word vectors (S).
        attention: TMN's query, which weighs a word by its statistics.
    """

    vectors: Dense
    attention: Dense
    source: SourceWords
    max_words: int


def gather_evidence(rows: Rows, lexicon: Lexicon, texts: Rows | None = None) -> Arrays:
    """Named arrays. A sparse table is three of them. Words come from `texts`, if those are other rows."""
    texts = rows if texts is None else texts
    wording, walks = Wording.of(texts, lexicon.max_words), _walks(rows)
    popularity, activity = rows.liked.sum(axis=0), rows.liked.sum(axis=1)
    attention = wording.attention(lexicon.attention)
    by_rarity = unit_rows(wording.items @ diagonal(wording.rarity))
    facts = {
        "popularity": np.log1p(popularity),
        "fan_activity": _mean_by_item(rows, np.log1p(activity)[rows.users]),
        "review_length": _mean_by_item(texts, np.log1p(np.diff(texts.words.indptr))),
        "typical_wording": by_rarity @ (popularity @ by_rarity) / max(len(rows), 1),
        "source_appeal": lexicon.source.appeal_of(texts),
        "trend": _trend(rows, FADING),
        "short_trend": _trend(rows, SHORT_FADING),
        "age": _mean_by_item(rows, rows.ages),
    }
    fact_table = np.column_stack([facts[name] for name in FACTS])

    word_topics = wording.topics(lexicon.attention, popularity)
    topics, source_topics = unit_rows(wording.items @ word_topics), _centred(wording.items @ lexicon.source.topics)
    near_topics = _spread(topics, walks["neighbours"])
    factors = column_factors(_damping(activity, 0.5) @ rows.recent @ _damping(popularity, 0.25), FACTORS)
    weighted = [bags @ diagonal(attention) for bags in wording.sides]
    user_text, item_text = (_centred(bags @ lexicon.vectors) for bags in weighted)
    user_words, item_words = map(unit_rows, weighted)
    dense = {
        "facts": fact_table,
        "unusual_facts": fact_table - popularity @ fact_table / max(len(rows), 1),
        "described": (popularity > 0) | (np.diff(wording.items.indptr) > 0),
        "factors": factors,
        "broad_factors": unit_rows(factors[:, : BROAD // 2]),
        "topics": topics,
        "near_topics": near_topics,
        "broad_topics": unit_rows(near_topics[:, :BROAD]),
        "source_topics": source_topics,
        "broad_source_topics": _spread(unit_rows(source_topics[:, :BROAD]), walks["neighbours"]),
        "item_text": item_text,
        "user_text": user_text,
        "word_topics": word_topics,
        "attention": attention,
    }
    tables: Arrays = {name: np.asarray(table, np.float32) for name, table in dense.items()}
    for name, table in {**walks, "user_words": user_words, "item_words": item_words}.items():
        tables |= {f"{name}_{part}": array for part, array in in_blocks(table).items()}
    return tables


def _spread(vectors: Dense, neighbours: Sparse) -> Dense:
    """Each item's unit vector blended with those up to three steps away, which evens out a few reviews' noise."""

    def step(values: Dense) -> Dense:
        return unit_rows(neighbours @ values)

    near = unit_rows(vectors + step(vectors))
    return unit_rows(near + 2 * step(step(near)))


def _walks(rows: Rows) -> dict[str, Sparse]:
    """Capped steps through the graph of users and items. Histories are capped before they are multiplied."""
    recent = rows.recent
    popularity, activity = recent.sum(axis=0), recent.sum(axis=1)
    step = _damping(activity, 0.25) @ recent @ _damping(popularity, 0.5)
    together = top_of_product(recent.T.tocsr(), recent, COMPANIONS)
    return {
        "neighbours": top_of_product(step.T.tocsr(), step, NEIGHBOURS),
        # One shared user is mostly chance, so each count is discounted before it becomes a share.
        "together": diagonal(1 / (popularity + 2)) @ with_data(together, together.data - 0.8),
    }


def _trend(rows: Rows, fading: float) -> NDArray[np.float64]:
    return np.log1p(np.bincount(rows.items, np.exp(-rows.ages / fading), rows.item_count))


def _damping(counts: Dense, power: float) -> Sparse:
    return diagonal(np.maximum(counts, 1) ** -power)


def _mean_by_item(rows: Rows, values: NDArray[Any]) -> NDArray[Any]:
    counts = np.bincount(rows.items, minlength=rows.item_count)
    return np.bincount(rows.items, values, rows.item_count) / np.maximum(counts, 1)


def _centred(vectors: Dense) -> Dense:
    """Unit vectors from the mean direction to each row's. A row of zeros stays one."""
    present = vectors.any(axis=1, keepdims=True)
    directions = unit_rows(vectors)
    return unit_rows(directions - directions.sum(axis=0) / max(int(present.sum()), 1) * present)
