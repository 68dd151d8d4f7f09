"""Intervals and paired tests that count the luck of the users and of the seed, and the distance between two domains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

LEVEL = 0.05
MMD_ROWS = 1_000
# Multiples of the median squared distance, so that the figure does not depend on the features' scale.
BANDWIDTHS = (0.25, 0.5, 1, 2, 4)


class Estimate(NamedTuple):
    """A mean, its 95% interval, and the two-sided p-value against a mean of zero."""

    mean: float
    low: float
    high: float
    p_value: float

    @property
    def significant(self) -> bool:
        return self.p_value < LEVEL

    def __str__(self) -> str:
        return f"{self.mean:.4f} ({self.low:.4f} to {self.high:.4f})"


def estimate(values: ArrayLike) -> Estimate:
    """Student's interval for `[users]` or `[seeds, users]` values. Differences of two models give a paired test."""
    table = np.atleast_2d(np.asarray(values, dtype=np.float64))
    mean = float(table.mean())
    if table.shape[1] < 2:
        # One user says nothing about the spread, and every metric and difference lies within this range.
        return Estimate(mean, -1.0, 1.0, 1.0)
    variance, degrees = _variance_of_mean(table)
    if variance == 0:
        return Estimate(mean, mean, mean, float(mean == 0))
    error = variance**0.5
    margin = float(special.stdtrit(degrees, 1 - LEVEL / 2)) * error
    return Estimate(mean, mean - margin, mean + margin, float(2 * special.stdtr(degrees, -abs(mean) / error)))


def quality(values: ArrayLike) -> Estimate:
    """For a metric, which lies within 0 and 1, as its interval then does."""
    return _within(0.0, 1.0, values)


def lead(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The paired test of two models' values of one metric."""
    gaps = np.subtract(first, second)
    return _within(-1.0, 1.0, gaps) if gaps.any() else estimate(gaps)._replace(low=0.0, high=0.0)


def _within(floor: float, ceiling: float, values: ArrayLike) -> Estimate:
    mean, low, high, p_value = estimate(values)
    if np.isclose(low, high, atol=1e-12):
        # Users who all score alike show no spread, but this share of others could still differ (Clopper and Pearson).
        users = np.shape(values)[-1]
        unseen = 1 - (LEVEL / 2) ** (1 / users)
        low, high = mean + unseen * (floor - mean), mean + unseen * (ceiling - mean)
        p_value = max(p_value, 2 * 0.5**users)  # The sign test.
    return Estimate(mean, max(low, floor), min(high, ceiling), p_value)


def _variance_of_mean(table: NDArray[np.float64]) -> tuple[float, float]:
    """Users and seeds as crossed random effects, with Satterthwaite's degrees of freedom."""
    seeds, users = table.shape
    by_user, by_seed = table.mean(axis=0), table.mean(axis=1)
    from_users = float(by_user.var(ddof=1)) / users
    if seeds == 1:
        return from_users, users - 1
    residual = table - by_user - by_seed[:, None] + table.mean()
    counted_twice = float((residual**2).sum()) / ((seeds - 1) * (users - 1) * seeds * users)
    from_seeds = float(by_seed.var(ddof=1)) / seeds - counted_twice
    if from_seeds <= 0:
        return from_users, users - 1
    variance = from_users + from_seeds
    return variance, variance**2 / (from_users**2 / (users - 1) + from_seeds**2 / (seeds - 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for the number of comparisons, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def sample_rows(rows: NDArray[np.floating], count: int, seed: int = 0) -> NDArray[np.float64]:
    chosen = np.random.default_rng(seed).choice(len(rows), min(count, len(rows)), replace=False)
    return np.asarray(rows[chosen], dtype=np.float64)


def mmd(source: NDArray[np.floating], target: NDArray[np.floating], seed: int = 0) -> float:
    """Maximum mean discrepancy (paper, 5.4): 0 for one distribution, and at most √2.

    It is the root of the unbiased estimate under a mean of Gaussian kernels.
    """
    source, target = sample_rows(source, MMD_ROWS, seed), sample_rows(target, MMD_ROWS, seed)
    rows = np.concatenate([source, target])
    norms = (rows**2).sum(axis=1)
    distances = np.maximum(norms[:, None] + norms - 2 * rows @ rows.T, 0)
    median = np.median(distances) or 1.0
    kernel = np.mean([np.exp(-distances / (median * width)) for width in BANDWIDTHS], axis=0)
    np.fill_diagonal(kernel, 0)
    n, m = len(source), len(target)
    within = kernel[:n, :n].sum() / (n * (n - 1)) + kernel[n:, n:].sum() / (m * (m - 1))
    return float(np.sqrt(max(within - 2 * kernel[:n, n:].mean(), 0)))
