"""Ranking metrics, one value a user (paper, 5.1.4)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

CUTOFFS = (2, 5, 10, 20, 50, 100)
HEADLINE_CUTOFF = 10
HEADLINE = f"ndcg@{HEADLINE_CUTOFF}"


def ranking_metrics(
    hits: NDArray[np.bool_ | np.floating], relevant: NDArray[np.int64], cutoffs: Sequence[int] = CUTOFFS
) -> dict[str, NDArray[np.float64]]:
    """NDCG, F1, precision and recall at each cutoff, keyed like `ndcg@10`.

    Args:
        hits: `[users, max(cutoffs)]`, whether the item at each rank was held out, or the chance of that.
        relevant: `[users]`, how many items each user has held out, at least one.
    """
    discounts = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    found, gain, ideal_gain = np.cumsum(hits, axis=1), (hits * discounts).cumsum(axis=1), discounts.cumsum()
    return {
        **{f"ndcg@{k}": gain[:, k - 1] / ideal_gain[np.minimum(relevant, k) - 1] for k in cutoffs},
        **{f"f1@{k}": 2 * found[:, k - 1] / (k + relevant) for k in cutoffs},
        **{f"precision@{k}": found[:, k - 1] / k for k in cutoffs},
        **{f"recall@{k}": found[:, k - 1] / relevant for k in cutoffs},
    }
