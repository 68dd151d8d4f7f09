"""One fit of one model: its settings and the rows that it may see."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tdar_tf.cache import Workspace
from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain

# What tuning decides. A name with a dot is a setting of the recipe; one without belongs to a baseline.
Choices = dict[str, Any]

# Sizes at which CoNN and Rec-DAN run on two cores: the words read for each user and item, and the features made.
SEQUENCE_TOKENS = 32
SEQUENCE_FEATURES = 16


@dataclass(frozen=True)
class Job:
    """There are no test rows here. `own` holds the choices that are not in `settings`."""

    model: str
    settings: Settings
    own: Choices
    train: Domain
    validation: Domain
    source: Domain | None
    workspace: Workspace


Measure = Callable[[Job], float]
