"""What fitting a recipe to some rows gives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.recommender import Recommender

# Tables of vectors by "users" or "items", and then by "source" or "target".
Embeddings = dict[str, dict[str, NDArray[np.float32]]]


@dataclass(frozen=True)
class Fitted:
    """A trained model, and what the report and a refit need to know of it.

    Attributes:
        scorer: one that `runs.models` can store. It has `indexed(seed)` and `index`.
        words: the vocabulary, in the order of the scorer's word ids.
        curves: each stage's logs, one value an epoch.
        choices: what validation decided, as JSON values. Given back to `fit`, they stand in for validation.
        after, before: the embeddings after and before the domains were aligned.
        source_used: whether anything learned on the source is in the scorer.
        adversary_weight: the rate that the adversary got, 0 if it was off.
        control: the same recipe without the source, if selection fitted it on the way.
        model: the model's name in every result: "Ranker", "TDAR" or "TCF".
        notes: whole sentences for the summary, on what the recipe found or had to do without.
        reliance: for each group of signals, the share of the ranking quality that is lost without it.
        twins: sample matches with the source, as `title`, `source_title` and `confidence`.
    """

    scorer: Any
    words: pl.Series
    curves: dict[str, dict[str, list[float]]]
    choices: dict[str, Any]
    after: Embeddings
    before: Embeddings = field(default_factory=dict)
    source_used: bool = False
    adversary_weight: float = 0.0
    control: Fitted | None = None
    model: str = "Ranker"
    notes: list[str] = field(default_factory=list)
    reliance: dict[str, float] = field(default_factory=dict)
    twins: pl.DataFrame | None = None

    def recommender(self, train: Domain, settings: Settings, half_life: float | None = None) -> Recommender:
        """For the rows that the model was fitted to, with exact search."""
        return Recommender(self.scorer, Catalogue.from_domain(train, self.words, half_life), repeats=settings.repeats)
