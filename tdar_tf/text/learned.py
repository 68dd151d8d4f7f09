"""Word vectors from the training text itself, by latent semantic indexing."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.data.counts import column_factors, recolumn
from tdar_tf.data.domain import Domain

MOST_COUNTS = 1_500_000
"""The most (bag, word) counts taken from one domain's users, and from its items."""


def tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    """Log counts times each word's rarity among these rows, with rows of unit length."""
    sizes = np.diff(counts.indptr)
    rarity = np.log((1 + np.count_nonzero(sizes)) / (0.5 + np.bincount(counts.indices, minlength=counts.shape[1])))
    weights = counts.copy()
    weights.data = (1 + np.log(counts.data)) * rarity.astype(np.float32)[counts.indices]
    weights.data /= np.repeat(np.sqrt(weights.power(2).sum(axis=1)), sizes)
    return weights


def learn_vectors(
    domains: Sequence[Domain], words: pl.Series, dimensions: int, documents_are: str = "bags"
) -> NDArray[np.float32]:
    """`[words, dimensions]`, where words that the same users write, or the same items get, lie close.

    With `documents_are="reviews"` only single texts are read, so the vectors say nothing of who reviewed what.
    The vectors are centred and scaled so that the mean vector of a user's or item's words has a length near 1.
    """
    bags = [
        tf_idf(recolumn(_sample(bags), domain.terms, words))
        for domain in domains
        for bags in _documents(domain, documents_are)
    ]
    documents = sparse.vstack(bags, format="csr")
    if not documents.nnz:
        return np.zeros((len(words), dimensions), np.float32)
    basis, strengths = column_factors(documents, dimensions, skip=0)
    vectors = basis * np.sqrt(strengths)
    lengths = np.linalg.norm(vectors, axis=1)
    known = (documents.count_nonzero(axis=0) > 0) & (lengths > 0)
    vectors[known] /= lengths[known, None]
    means = (documents @ vectors) / np.maximum(documents.sum(axis=1)[:, None], 1e-9)
    centre = means.mean(axis=0)
    spread = np.sqrt(np.square(means - centre).sum(axis=1).mean())
    return np.where(known[:, None], (vectors - centre) / max(spread, 0.05), 0).astype(np.float32)


def _documents(domain: Domain, kind: str) -> tuple[sparse.csr_array, sparse.csr_array]:
    return (domain.review_words, domain.item_words) if kind == "reviews" else (domain.user_bags(), domain.item_bags())


def _sample(bags: sparse.csr_array) -> sparse.csr_array:
    """A fixed draw of the bags that have words, which bounds the time."""
    sizes = np.diff(bags.indptr)
    order = np.random.default_rng(0).permutation(np.flatnonzero(sizes))
    return bags[np.sort(order[sizes[order].cumsum() - sizes[order] < MOST_COUNTS])]
