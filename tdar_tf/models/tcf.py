"""Text Collaborative Filtering (paper, section 4.1)."""

from typing import Self

import keras

from tdar_tf.layers.attention import WordEncoder
from tdar_tf.layers.encoders import EmbeddingEncoder
from tdar_tf.layers.losses import Loss
from tdar_tf.layers.part import seeds, serializable
from tdar_tf.layers.table import Table
from tdar_tf.models.pair import PairModel
from tdar_tf.models.tmn import TMN


@serializable
class TCF(PairModel):
    """Scores a pair by f([U, E], [V, F], Θ): trained embeddings beside text features.

    >>> import numpy as np
    >>> words = np.array([[0, 1], [2, -1]])
    >>> tcf = TCF.from_text(TMN.from_words(words, words, np.eye(3)), factors=8)
    >>> tcf({"user": np.array([1]), "items": np.array([[1, 0]])}).shape
    TensorShape([1, 2])
    """

    @classmethod
    def from_text(
        cls,
        tmn: TMN,
        factors: int = 32,
        penalty: float = 0.01,
        interaction: keras.layers.Layer | None = None,
        loss: Loss | None = None,
        joint: bool = False,
        seed: int = 0,
    ) -> Self:
        """The paper's TCF, with `factors` (K3) and `penalty` (λ), on the features that `tmn` gives now.

        With `joint`, the features are not fixed: `tmn`'s own weights train with this model.
        """

        def encoder(text: WordEncoder, seed: int) -> EmbeddingEncoder:
            return EmbeddingEncoder(Table((text.rows, factors), seed=seed), text if joint else text.fixed(), penalty)

        user_seed, item_seed = seeds(seed + 1, 2)
        return cls(encoder(tmn.user_encoder, user_seed), encoder(tmn.item_encoder, item_seed), interaction, loss)
