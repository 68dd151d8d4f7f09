"""The Text Memory Network (paper, section 3)."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from tdar_tf.layers.attention import WordAttention, WordEncoder
from tdar_tf.layers.encoders import Encoder
from tdar_tf.layers.losses import Loss
from tdar_tf.layers.part import seeds, serializable
from tdar_tf.layers.table import Table
from tdar_tf.models.pair import PairModel


@serializable
class TMN(PairModel):
    """Scores a pair by the inner product of text features (E, F), each an attention-weighted mean of word vectors.

    >>> words = np.array([[0, 1], [2, -1]])
    >>> tmn = TMN.from_words(user_words=words, item_words=words, vectors=np.eye(3), factors=4)
    >>> tmn({"user": np.array([1]), "items": np.array([[1, 0]])}).numpy()
    array([[1., 0.]], dtype=float32)
    """

    def __init__(self, user_encoder: Encoder, item_encoder: Encoder, loss: Loss | None = None) -> None:
        super().__init__(user_encoder, item_encoder, loss=loss)

    @classmethod
    def from_words(
        cls,
        user_words: NDArray[np.int32],
        item_words: NDArray[np.int32],
        vectors: NDArray[np.float32],
        factors: int = 32,
        penalty: float = 0.001,
        loss: Loss | None = None,
        seed: int = 0,
    ) -> Self:
        """The paper's TMN on word sets (R) padded with -1 and fixed word vectors (S), with `factors` (K2)."""
        key_seed, user_seed, item_seed = seeds(seed, 3)
        attention = WordAttention(Table.of(vectors), Table((len(vectors), factors), seed=key_seed))

        def encoder(words: NDArray[np.int32], seed: int) -> WordEncoder:
            return WordEncoder(Table.of(words), Table((len(words), factors), seed=seed), attention, penalty)

        return cls(encoder(user_words, user_seed), encoder(item_words, item_seed), loss)
