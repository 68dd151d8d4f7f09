"""A signal is a name, a kind and its arrays. It holds no code: `kinds.py` reads it, in training and in serving."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tdar_tf.ranker.matrices import Dense, Sparse

MAX_HISTORY = 1000

Origin = Literal["history", "user", "request"]
"""Which rows of a table make the query: the history's items, the known user, or the words of the request's text."""


@dataclass(frozen=True)
class Signal:
    """What all kinds share.

    Attributes:
        prior: what one unit of the signal adds to a logit before any example is seen. With few, training stays near it.
        alike: its weight in "like this" lists.
        logarithmic: whether it is read as `log(1 + x)`, with its sign. That suits a signal that is mostly 0.
        group: the name of the group that built it, which the recipe fills in.
    """

    name: str
    _: KW_ONLY
    prior: float = 0.0
    alike: float = 0.0
    logarithmic: bool = False
    group: str = ""

    @property
    def bank(self) -> str:
        """Its kind and origin, such as "vectors/history". All signals of a bank are read together."""
        return type(self).__name__.lower()


@dataclass(frozen=True)
class Fact(Signal):
    """One number for each item.

    >>> Fact("price", np.log([9.0, 25.0]), prior=-0.1).name
    'price'
    """

    values: NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class Pooled(Signal):
    """A signal whose query is the sum of some rows of a table, divided by `(their number + shrink) ** power`.

    Attributes:
        newest: how many of the history's items count.
    """

    origin: Origin = "history"
    newest: int = MAX_HISTORY
    shrink: float = 0.0
    power: float = 0.5

    @property
    def bank(self) -> str:
        return f"{super().bank}/{self.origin}"


@dataclass(frozen=True)
class Vectors(Pooled):
    """The query's vector times the item's row of `items`.

    Attributes:
        rows: one vector for each user or word, if that is the origin. A history pools `items` itself.
        unit: whether the query's vector is brought to length 1, which makes the signal a cosine.
    """

    items: Dense
    _: KW_ONLY
    rows: Dense | None = None
    unit: bool = True


@dataclass(frozen=True)
class Neighbours(Pooled):
    """What the query's rows of a sparse table give the item. These items also join the shortlist.

    Attributes:
        weights: items, users or words by items.
        sent: what an item gains by standing in the request's own history, as a purchase just made.
    """

    weights: Sparse
    _: KW_ONLY
    sent: float = 0.0
    logarithmic: bool = True


@dataclass(frozen=True)
class Overlap(Pooled):
    """The query's sparse row times the item's row of `items`, such as the words that they share. Nothing is pruned.

    Attributes:
        rows: one sparse row for each user or word, if that is the origin. A history pools `items` itself.
        unit: whether the squares of the query's entries are scaled to sum to 1, before its rows are added up.
    """

    items: Sparse
    _: KW_ONLY
    rows: Sparse | None = None
    unit: bool = False


@dataclass(frozen=True)
class Closest(Signal):
    """The highest product of the item's row of `items` with that of one of the history's `newest` items, or else 0."""

    items: Dense
    _: KW_ONLY
    newest: int = MAX_HISTORY


KINDS = {kind.__name__: kind for kind in (Fact, Vectors, Neighbours, Overlap, Closest)}


def leaning(fact: Fact, likes: NDArray[Any], prior: float = 0.0) -> Vectors:
    """How far the history lies from the usual liked item on a fact, such as towards the obscure, times the item's."""
    unusual = fact.values - np.average(fact.values, weights=likes + 1e-9)
    column = unusual[:, None].astype(np.float32)
    return Vectors(f"{fact.name}_leaning", column, unit=False, shrink=2, power=1, prior=prior)


def typical(signal: Neighbours, size: float = 1.0) -> Neighbours:
    """Scaled so that the mean entry has this size, which is where the logarithm begins to flatten it."""
    mean = float(np.abs(signal.weights.data).mean()) if signal.weights.nnz else 1.0
    return replace(signal, weights=signal.weights * np.float32(size / max(mean, 1e-20)))
