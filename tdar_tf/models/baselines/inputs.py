"""What a baseline is given."""

from dataclasses import dataclass

from tdar_tf.data.domain import Domain
from tdar_tf.models.tmn import TMN
from tdar_tf.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class BaselineData:
    """The target's training and validation rows, and the source. `text` is WTCF's TMN, fitted on `train`."""

    train: Domain
    validation: Domain
    source: Domain | None
    vocabulary: Vocabulary
    text: TMN | None = None
    source_validation: Domain | None = None


@dataclass(frozen=True)
class BaselineSettings:
    """Each baseline reads those that apply to it.

    Attributes:
        monitor: the validation metric that stops training.
        source_steps: the budget for training on the source before adapting to the target.
        max_steps: the budget on the target.
        max_tokens: the running words that CoNN and Rec-DAN read for each user and item.
    """

    rate: float = 0.01
    penalty: float = 0.01
    factors: int = 32
    batch_size: int = 1024
    negatives: int = 4
    dropout: float = 0.2
    classifier_rate: float = 0.001
    adversarial_rate: float = 0.001
    epochs: int = 200
    patience: int = 5
    monitor: str = "val_f1@2"
    source_steps: int | None = 300
    validation_users: int | None = 2000
    max_steps: int | None = None
    max_tokens: int = 64
