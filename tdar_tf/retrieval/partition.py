"""Sorts items into equal blocks of similar vectors."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.retrieval.query import NO_ITEM

MAX_CLUSTERS = 2048
SAMPLES_A_CLUSTER = 40
ROUNDS = 6
ROWS_PER_CHUNK = 4096


def partition(vectors: NDArray[np.float32], seed: int) -> NDArray[np.int32]:
    """Items `[blocks, size]`, padded with `NO_ITEM`.

    A block's items share a direction and have similar lengths. Short vectors rarely win an inner product, so this
    gathers the long tail in blocks that a search can skip.
    """
    root = math.sqrt(len(vectors))
    size = 16 * math.ceil(root / 160)
    clusters = _cluster(vectors, min(math.ceil(3 * root), MAX_CLUSTERS, len(vectors)), np.random.default_rng(seed))
    order = np.lexsort((-np.einsum("ij,ij->i", vectors, vectors), clusters))
    counts = np.bincount(clusters)
    padding = -counts % size
    blocks = np.full(len(vectors) + padding.sum(), NO_ITEM, np.int32)
    blocks[np.arange(len(vectors)) + np.repeat(padding.cumsum() - padding, counts)] = order
    return blocks.reshape(-1, size)


def _cluster(vectors: NDArray[np.float32], count: int, random: np.random.Generator) -> NDArray[np.int64]:
    """Spherical k-means, fitted on a sample."""
    sample = vectors[random.permutation(len(vectors))[: count * SAMPLES_A_CLUSTER]]
    centres = sample[:count]
    for _ in range(ROUNDS):
        places = _nearest(sample, centres), np.arange(len(sample))
        centres = sparse.csr_array((np.ones(len(sample), np.float32), places), (count, len(sample))) @ sample
    return _nearest(vectors, centres)


def _nearest(vectors: NDArray[np.float32], centres: NDArray[np.float32]) -> NDArray[np.int64]:
    directions = centres / np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-12)
    starts = range(0, len(vectors), ROWS_PER_CHUNK)
    return np.concatenate([(vectors[start : start + ROWS_PER_CHUNK] @ directions.T).argmax(axis=1) for start in starts])
