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
    inverse_lengths,
    top_of_product,
    top_per_row,
    unit_rows,
    with_data,
)
from tdar_tf.signals.rows import Rows
from tdar_tf.signals.transfer import SourceWords
from tdar_tf.signals.wording import Wording

Arrays: TypeAlias = dict[str, NDArray[Any]]

NEIGHBOURS = 64
NEAR_NEIGHBOURS = 24
FANS = 64
FACTORS = 32
# The leading columns of a decomposition are the surest, so they make signals of their own.
BROAD = 16
# The columns of the "facts" table.
FACTS = ("popularity", "fan_activity", "review_length", "typical_wording", "source_appeal")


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
    word_weights = np.column_stack([wording.rarity, attention])
    item_scales = np.column_stack([inverse_lengths(wording.items @ diagonal(each)) for each in word_weights.T])

    by_rarity = diagonal(item_scales[:, 0]) @ wording.items @ diagonal(wording.rarity)
    facts = {
        "popularity": np.log1p(popularity),
        "fan_activity": _mean_by_item(rows, np.log1p(activity)[rows.users]),
        "review_length": _mean_by_item(texts, np.log1p(np.diff(texts.words.indptr))),
        "typical_wording": by_rarity @ (popularity @ by_rarity) / max(len(rows), 1),
        "source_appeal": lexicon.source.appeal_of(texts),
    }
    fact_table = np.column_stack([facts[name] for name in FACTS])

    word_topics = wording.topics(lexicon.attention, popularity)
    topics, source_topics = unit_rows(wording.items @ word_topics), _centred(wording.items @ lexicon.source.topics)
    near_topics = _spread(topics, walks["neighbours"])
    factors = column_factors(_damping(activity, 0.5) @ rows.recent @ _damping(popularity, 0.25), FACTORS)
    user_text, item_text = (_centred(bags @ diagonal(attention) @ lexicon.vectors) for bags in wording.sides)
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
        "fan_text": _damping(popularity, 0.75) @ rows.liked.T @ user_text,
        "user_text": user_text,
        "word_topics": word_topics,
        "word_weights": word_weights,
        "user_scales": inverse_lengths(wording.users @ diagonal(wording.rarity)),
        "item_scales": item_scales,
    }
    tables: Arrays = {name: np.asarray(table, np.float32) for name, table in dense.items()}
    for name, table in {**walks, "user_words": wording.users, "item_words": wording.items}.items():
        tables[f"{name}_starts"] = table.indptr.astype(np.int64)
        tables[f"{name}_columns"] = table.indices.astype(np.int32)
        tables[f"{name}_weights"] = table.data.astype(np.float32)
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
    neighbours = top_of_product(step.T.tocsr(), step, NEIGHBOURS)
    together = top_of_product(recent.T.tocsr(), recent, NEAR_NEIGHBOURS)
    nearest = top_per_row(neighbours, NEAR_NEIGHBOURS)
    fans = unit_rows(recent @ _damping(popularity, 0.25)).T.tocsr()
    return {
        "neighbours": neighbours,
        "second_neighbours": top_of_product(nearest, nearest, NEIGHBOURS),
        "fans": top_per_row(_damping(popularity, 0.25) @ fans, FANS),
        "liked": recent,
        # One shared user is mostly chance, so each count is discounted before it becomes a share.
        "together": diagonal(1 / (popularity + 2)) @ with_data(together, together.data - 0.8),
    }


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
