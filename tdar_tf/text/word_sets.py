"""The words that attention reads for each user and item."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.data.counts import padded
from tdar_tf.data.domain import Domain
from tdar_tf.text.learned import tf_idf
from tdar_tf.text.vocabulary import Vocabulary

_ROWS_AT_ONCE = 4096


def word_sets(domain: Domain, vocabulary: Vocabulary, max_words: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Distinct word ids `[users, max_words]` and `[items, max_words]`, best first, padded with -1."""
    users, items = (vocabulary.counts(bags, domain.terms) for bags in (domain.user_bags(), domain.item_bags()))
    return _most_informative(users, max_words), _most_informative(items, max_words)


def _most_informative(bags: sparse.csr_array, max_words: int) -> NDArray[np.int32]:
    """By TF-IDF. A word that only one row has comes last, since it links that row to no other."""
    weights = tf_idf(bags)
    weights.data -= (np.bincount(bags.indices, minlength=bags.shape[1]) == 1)[bags.indices]
    sets = np.empty((bags.shape[0], max_words), np.int32)
    for start in range(0, len(sets), _ROWS_AT_ONCE):
        block = weights[start : start + _ROWS_AT_ONCE]
        rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        # Weights lie in [-1, 1], so one key sorts by row and then by falling weight.
        order = np.argsort(4.0 * rows - block.data, kind="stable")
        sets[start : start + _ROWS_AT_ONCE] = padded(rows, block.indices[order], (block.shape[0], max_words))
    return sets
