"""Opens the default scorer of a run of format 1 as today's ranker, by naming its columns. No file is changed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from tdar_tf.data.counts import padded
from tdar_tf.ranker.matrices import Sparse, diagonal, entry_rows, top_per_row, with_data
from tdar_tf.ranker.mentions import TELLING_WORDS
from tdar_tf.ranker.scorer import RankerScorer, Weights
from tdar_tf.ranker.signal import Closest, Fact, Neighbours, Overlap, Signal, Vectors
from tdar_tf.ranker.storage import load_arrays
from tdar_tf.ranker.tables import BLOCK, Arrays, in_order
from tdar_tf.retrieval.index import load_index
from tdar_tf.retrieval.query import BOUGHT_WITH

TABLES = "signals.npz"

# Everything below is what format 1 had in its code, so none of it may change.
_MAX_HISTORY, _SCORED_WHOLE, _EXTRA_CANDIDATES = 200, 2000, (64, 16)
# Its shortlist followed every link, and was re-scored whole.
_ALL = 2**30
_FACTS = "popularity fan_activity review_length typical_wording source_appeal trend short_trend age".split()  # noqa: SIM905
_TRAINED = """
    popularity fan_activity review_length typical_wording history_length has_text had popularity_leaning
    fan_activity_leaning review_length_leaning typical_wording_leaning one_step strong_step together factors
    broad_factors history_words own_words topics near_topics broad_topics closest_topics own_text item_text
    source_topics broad_source_topics source_appeal source_appeal_leaning trend short_trend age trend_leaning
    short_trend_leaning age_leaning latest_step latest_topics
""".split()  # noqa: SIM905
_FIXED = {"embeddings": 1, "request_words": 12, "request_topics": 6, "undescribed": -100, "nearness": 0}
# The columns of fixed weight were never clipped, so they are scaled to lie far inside the ranker's limit.
_UNCLIPPED = 2**-10
# A search vector is the item's trend, its near topics and its factors. A query weighs the last two so:
_SEARCHED = {"near_topics": (4, "near_topics"), "request_topics": (6, "near_topics"), "factors": (3, "factors")}


def load_format_1(folder: Path) -> RankerScorer:
    tables, index = load_arrays(folder / TABLES), load_index(folder / "index.npz")
    signals = in_order(_signals(tables))
    learned = _weights(signals, tables["scaling"], *load_arrays(folder / "function.npz").values())
    learned |= _search(signals, tables)
    # One function served every purpose.
    learned = {name: np.stack([each] * (BOUGHT_WITH + 1), dtype=np.float32) for name, each in learned.items()}
    count = index.item_count
    extra = (count, 0) if count <= _SCORED_WHOLE else _EXTRA_CANDIDATES
    learned |= {
        "search/axes": learned["search/axes"][0],
        "search/worth": np.zeros((count, BOUGHT_WITH + 1), np.float32),
        "search/extra": np.array(extra, np.int32),
        "links": np.array(_ALL),
        "telling_words": _telling_words(tables),
        "max_history": np.array(_MAX_HISTORY),
    }
    return RankerScorer(signals, learned, index)


def _signals(tables: Arrays) -> list[Signal]:
    count, words = len(tables["facts"]), len(tables["attention"])
    near, together = (_sparse(tables, name, count) for name in ("neighbours", "together"))
    item_words, user_words = (_sparse(tables, name, words) for name in ("item_words", "user_words"))
    ones, own_text = np.ones((count, 1), np.float32), tables["user_text"]
    gains = dict(zip(_TRAINED, tables["scaling"][0], strict=True))

    def gained(kind: Any, name: str, table: Sparse, root: float = 1, **options: Any) -> Signal:
        """Format 1 read `log(1 + gain * x)`, or `x` where the gain was 0. A table read twice takes its root."""
        return kind(name, table * np.float32((gains[name] or 1) ** root), logarithmic=bool(gains[name]), **options)

    pooled = "factors broad_factors topics near_topics broad_topics item_text source_topics broad_source_topics"
    leaning = Vectors("", ones, unit=False, shrink=2, power=1)
    return [
        *(Fact(name, values) for name, values in zip(_FACTS, tables["facts"].T, strict=True)),
        *(
            replace(leaning, name=f"{name}_leaning", items=values[:, None])
            for name, values in zip(_FACTS, tables["unusual_facts"].T, strict=True)
        ),
        *(Vectors(name, tables[name], alike=name in ("topics", "broad_factors")) for name in pooled.split()),
        Vectors("latest_topics", tables["near_topics"], newest=2),
        Vectors("history_length", ones, unit=False, power=0, logarithmic=True),
        Vectors("has_text", ones, origin="user", rows=(own_text**2).sum(axis=1, keepdims=True), unit=False),
        Vectors("own_text", tables["item_text"], origin="user", rows=own_text, unit=False),
        Closest("closest_topics", tables["topics"]),
        Neighbours("had", diagonal(ones[:, 0]), power=0, logarithmic=False),
        gained(Neighbours, "one_step", near, newest=64),
        gained(Neighbours, "strong_step", with_data(near, near.data**3), newest=64, power=1.5),
        gained(Neighbours, "together", together, newest=64),
        gained(Neighbours, "latest_step", near, newest=2),
        gained(Overlap, "history_words", item_words, root=0.5, newest=16),
        gained(Overlap, "own_words", item_words, origin="user", rows=user_words),
        Vectors("embeddings", tables["embeddings"], unit=False, power=1),
        Overlap("request_words", item_words, origin="request", rows=diagonal(tables["attention"]), unit=True),
        Vectors("request_topics", tables["topics"], origin="request", rows=tables["word_topics"]),
        Fact("undescribed", 1 - tables["described"]),
        Neighbours("nearness", near + together, newest=64),
    ]


def _sparse(tables: Arrays, name: str, width: int) -> Sparse:
    starts, columns, weights = (tables[f"{name}_{part}"] for part in ("starts", "columns", "weights"))
    matrix = sparse.csr_array((weights.flatten(), columns.flatten(), starts * BLOCK), shape=(len(starts) - 1, width))
    matrix.eliminate_zeros()
    return matrix


def _telling_words(tables: Arrays) -> Any:
    """Each item's heaviest words, for reasons."""
    heaviest = top_per_row(_sparse(tables, "item_words", len(tables["attention"])), TELLING_WORDS)
    rows = entry_rows(heaviest)
    words = heaviest.indices[np.lexsort((-heaviest.data, rows))]
    return padded(rows, words, (heaviest.shape[0], TELLING_WORDS)).astype(np.int32)


def _weights(signals: list[Signal], scaling: Any, linear: Any, hidden: Any, bias: Any, out: Any) -> Arrays:
    """The trained rows and then the fixed ones, in the signals' order."""
    order, added = [[*_TRAINED, *_FIXED].index(signal.name) for signal in signals], (0, len(_FIXED))
    weights = Weights(
        centre=np.pad(scaling[1], added)[None, order],
        scale=np.pad(scaling[2], added, constant_values=_UNCLIPPED)[None, order],
        linear=np.append(linear, np.divide(list(_FIXED.values()), _UNCLIPPED))[order, None],
        hidden=np.pad(hidden, [added, (0, 0)])[order],
        bias=bias[None],
        out=out,
    )
    return {f"weights/{name}": each for name, each in weights._asdict().items()}


def _search(signals: list[Signal], tables: Arrays) -> Arrays:
    """What turns a query into a vector for the stored index, and orders the items that its neighbours reach."""
    topics = tables["near_topics"].shape[1]
    width, starts = 1 + topics + tables["factors"].shape[1], {"near_topics": 1, "factors": 1 + topics}
    parts = []
    for signal in signals:
        if isinstance(signal, Vectors):
            weight, part = _SEARCHED.get(signal.name, (0, "factors"))
            parts.append(weight * np.eye(signal.items.shape[1], width, starts[part]))
    axes = np.vstack(parts)
    return {
        "search/constant": np.eye(1, width)[0],
        "search/weights": np.ones(len(axes)),
        "search/axes": axes,
        "search/neighbours": np.array([each.name == "nearness" for each in signals if isinstance(each, Neighbours)]),
    }
