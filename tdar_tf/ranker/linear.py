"""A few linear weights, fitted to lists of candidates without Keras: a trace would cost more than the fit."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from tdar_tf.ranker.matrices import Dense
from tdar_tf.ranker.model import EMPTY


def fit_linear(
    values: Dense,
    labels: Dense,
    offsets: Dense,
    prior: NDArray[np.floating],
    penalty: float,
    fixed: Dense | None = None,
) -> Dense:
    """Weights of `values` `[B, C, S]`, none below 0, by the ranker's own sampled softmax.

    Args:
        labels, offsets: `[B, C]`, as `Ranker` takes them.
        prior: the start, and the centre of the L2 `penalty`, which counts once for all lists.
        fixed: `[B, C]`, scores that the weighted values add to.
    """
    rows, places = labels.nonzero()
    start = offsets if fixed is None else offsets + fixed
    rivals, wanted, trust = np.where(labels > 0, np.float32(EMPTY), start), values[rows, places], labels[rows, places]
    flat = values.reshape(-1, len(prior))

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = rivals + (flat @ weights.astype(np.float32)).reshape(rivals.shape)
        best = scores.max(axis=1, keepdims=True)
        chances = np.exp(np.maximum(scores - best, -40))
        totals = chances.sum(axis=1)
        behind = (best[:, 0] + np.log(totals))[rows] - start[rows, places] - wanted @ weights
        errors = trust * special.expit(behind)
        chances *= (np.bincount(rows, errors, len(labels)) / totals)[:, None]
        away = weights - prior
        slopes = chances.ravel() @ flat - errors @ wanted + 2 * penalty * away
        return float(trust @ np.logaddexp(0, behind) + penalty * away @ away), slopes

    bounds, options = optimize.Bounds(0), {"maxiter": 60, "ftol": 1e-5}
    return optimize.minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x.astype(
        np.float32
    )
