"""A recipe fitted for one measurement."""

import tempfile
from pathlib import Path

from tdar_tf.cache import Workspace
from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.recipes.fit import fit
from tdar_tf.retrieval.recency import choose_half_life
from tdar_tf.retrieval.recommender import Recommender


def fitted(
    settings: Settings, train: Domain, validation: Domain | None = None, source: Domain | None = None
) -> Recommender:
    """In a workspace that is thrown away. Without `validation`, dates play no part."""
    with tempfile.TemporaryDirectory() as scratch:
        model = fit(settings, train, validation, source, Workspace(Path(scratch)))
    return model.recommender(train, settings, validation and choose_half_life(train, validation))
