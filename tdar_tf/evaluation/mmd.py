"""Maximum mean discrepancy: how far apart two domains' text features lie (paper, 5.4)."""

import numpy as np
from numpy.typing import NDArray

MAX_ROWS = 1_000
# Multiples of the median squared distance, so that the figure does not depend on the features' scale.
BANDWIDTHS = (0.25, 0.5, 1, 2, 4)


def sample_rows(rows: NDArray[np.floating], count: int, seed: int = 0) -> NDArray[np.float64]:
    chosen = np.random.default_rng(seed).choice(len(rows), min(count, len(rows)), replace=False)
    return np.asarray(rows[chosen], dtype=np.float64)


def mmd(source: NDArray[np.floating], target: NDArray[np.floating], seed: int = 0) -> float:
    """The root of the unbiased estimate under a mean of Gaussian kernels: 0 for one distribution, at most √2."""
    source, target = sample_rows(source, MAX_ROWS, seed), sample_rows(target, MAX_ROWS, seed)
    rows = np.concatenate([source, target])
    norms = (rows**2).sum(axis=1)
    distances = np.maximum(norms[:, None] + norms - 2 * rows @ rows.T, 0)
    median = np.median(distances) or 1.0
    kernel = np.mean([np.exp(-distances / (median * width)) for width in BANDWIDTHS], axis=0)
    np.fill_diagonal(kernel, 0)
    n, m = len(source), len(target)
    within = kernel[:n, :n].sum() / (n * (n - 1)) + kernel[n:, n:].sum() / (m * (m - 1))
    return float(np.sqrt(max(within - 2 * kernel[:n, n:].mean(), 0)))
