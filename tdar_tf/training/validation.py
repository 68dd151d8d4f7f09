"""Ranking quality on held-out rows, for `fit`'s logs."""

from typing import Any

import keras

from tdar_tf.data.domain import Domain
from tdar_tf.evaluation.evaluate import evaluate
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.retrieval.recommender import Recommender
from tdar_tf.retrieval.scorer import Scorer


class Validation:
    """`fit`'s `validation_data`. It ranks the catalogue for at most `max_users` users, drawn by the seed.

    The Recommender is traced at most once for a model; later epochs only copy the new weights into it.
    """

    def __init__(self, train: Domain, held_out: Domain, max_users: int | None = 2000, seed: int = 0) -> None:
        self.held_out, self.max_users, self.seed = held_out, max_users, seed
        self._catalogue = Catalogue.from_domain(train)
        self._model: keras.Model | None = None
        self._recommender: Recommender

    def __call__(self, model: keras.Model) -> dict[str, float]:
        scorer = model.scorer(words=False)
        if model is self._model:
            for old, new in zip(_variables(self._recommender.scorer), _variables(scorer), strict=True):
                old.assign(new)
        else:
            self._model, self._recommender = model, Recommender(scorer, self._catalogue)
        result = evaluate(self._recommender, self.held_out, cutoffs=(2, 10), max_users=self.max_users, seed=self.seed)
        return {name: result.metrics[name] for name in ("ndcg@10", "f1@2")}


def _variables(scorer: Scorer) -> list[Any]:
    """`tf.Module.variables` does not look inside the Keras layer that a scorer may hold."""
    return [*scorer.variables, *getattr(getattr(scorer, "interaction", None), "variables", ())]
