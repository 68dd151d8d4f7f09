"""Each user's and item's words in order, for the baselines that read sequences."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.data.counts import NO_WORD, padded, renumber
from tdar_tf.data.domain import Domain
from tdar_tf.errors import InputError
from tdar_tf.text.vocabulary import Vocabulary


def word_sequences(domain: Domain, vocabulary: Vocabulary, length: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Word ids `[users, length]` and `[items, length]`: each row's reviews joined, padded with `NO_WORD`."""
    if not domain.sequences.shape[1]:
        raise InputError("This model reads words in order. Read the reviews with read_domain(..., sequence_tokens=N).")
    words = renumber(domain.sequences, domain.terms, vocabulary.words)

    def joined(owners: pl.Series, count: int) -> NDArray[np.int32]:
        order = np.argsort(owners.to_numpy(), kind="stable")
        known = words[order] != NO_WORD
        return padded(np.repeat(owners.to_numpy()[order], known.sum(axis=1)), words[order][known], (count, length))

    rows = domain.rows()
    return joined(rows["user"], domain.user_count), joined(rows["item"], domain.item_count)
