"""What a group of signals may know besides a fold's rows. It is the same for every fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import polars as pl
from scipy import sparse

from tdar_tf.errors import InputError
from tdar_tf.ranker.likes import Likes, Mask
from tdar_tf.ranker.matrices import Dense, Sparse
from tdar_tf.ranker.signal import Signal
from tdar_tf.ranker.tables import in_order

if TYPE_CHECKING:
    from tdar_tf.ranker.matching import Loan


@dataclass(frozen=True, eq=False)
class Context:
    """The items, their text, and the kind of question.

    Attributes:
        item_ids, titles: one string an item. Every array by item has this order.
        attributes: one row an item, and one column for each short column of the items' file.
        words: the vocabulary.
        item_words: counts, items by words, in titles and descriptions.
        encoded: each item's vector from the sentence encoder, or None without one.
        word_vectors: a pretrained vector for each word, or None if none were asked for.
        max_words: how many words describe an item.
        has_reviews, has_views: whether any row has text, and whether any item was only looked at.
        dated: whether the question is what comes next, so that dates count.
        repeats: whether an item that a user has may be recommended.
        loan: what the source lends to each item, or None without a source.
    """

    item_ids: pl.Series
    titles: pl.Series
    attributes: pl.DataFrame
    words: pl.Series
    item_words: Sparse
    encoded: Dense | None = None
    word_vectors: Dense | None = None
    max_words: int = 400
    has_reviews: bool = False
    has_views: bool = False
    dated: bool = False
    repeats: bool = False
    loan: Loan | None = None
    _results: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def described(self) -> Mask:
        """The items that have a title or a description."""
        return np.diff(self.item_words.indptr) > 0

    @property
    def has_text(self) -> bool:
        return self.has_reviews or self.item_words.nnz > 0

    def once[Result](self, function: Callable[[Context], Result]) -> Result:
        """`function(self)`, computed for the first fold that asks."""
        if function not in self._results:
            self._results[function] = function(self)
        return self._results[function]


class Group(Protocol):
    """Some signals that belong together. A module with these two functions is one, and so is any such object."""

    def applies(self, context: Context) -> bool:
        """Whether this data has what the group needs. If not, it is never built, stored or traced."""

    def build(self, likes: Likes, context: Context) -> Sequence[Signal]:
        """The signals, from the rows that a fold may see."""


def build_signals(groups: Mapping[str, Group], likes: Likes, context: Context) -> list[Signal]:
    signals = [replace(signal, group=name) for name, group in groups.items() for signal in group.build(likes, context)]
    for signal in signals:
        arrays = [
            each.data if sparse.issparse(each) else each for each in vars(signal).values() if hasattr(each, "shape")
        ]
        if not all(np.isfinite(each.sum()) for each in arrays):
            raise InputError(f"The signal {signal.name} of the group {signal.group} holds NaN or infinity.")
    return in_order(signals)
