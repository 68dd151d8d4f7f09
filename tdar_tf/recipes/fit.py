"""The one function that fits a recipe to some rows. Selection, the control, the refit and the studies call it."""

from typing import Any

import keras
from threadpoolctl import threadpool_limits

from tdar_tf.cache import Workspace
from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.recipes.extensions import Extensions
from tdar_tf.recipes.fitted import Fitted
from tdar_tf.recipes.paper import fit_paper
from tdar_tf.recipes.ranker import fit_ranker
from tdar_tf.recipes.trainer import Trainer
from tdar_tf.training.strategy import choose_strategy, use_mixed_precision


def fit(
    settings: Settings,
    train: Domain,
    validation: Domain | None,
    source: Domain | None,
    workspace: Workspace,
    extensions: Extensions | None = None,
    choices: dict[str, Any] | None = None,
) -> Fitted:
    """Trains on `train`, choosing by `validation`, or else following the `choices` of an earlier fit."""
    choose_strategy()
    callers_policy = keras.config.dtype_policy()
    use_mixed_precision(settings.training.mixed_precision)
    try:
        extensions = extensions or Extensions()
        trainer = Trainer(workspace, settings.training, train, validation, settings.seed, extensions, choices or {})
        if settings.recipe == "ranker":
            # Its matrices are small. On those, NumPy's and SciPy's BLAS threads mostly wait for each other.
            with threadpool_limits(1, "blas"):
                return fit_ranker(settings, trainer, source, choices)
        return fit_paper(settings, trainer, source)
    finally:
        keras.config.set_dtype_policy(callers_policy)
