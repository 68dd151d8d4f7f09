"""Where a model's quality comes from: list length, history length and item popularity."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from tdar_tf.evaluation.comparison import Results, values
from tdar_tf.evaluation.evaluate import Evaluation
from tdar_tf.evaluation.metrics import HEADLINE, HEADLINE_CUTOFF
from tdar_tf.evaluation.report.charts import Chart, Series
from tdar_tf.evaluation.statistics import estimate

# Past this many models, intervals would hide the lines.
MAX_SERIES_WITH_INTERVALS = 4


def by_cutoff(results: Results, metric: str, title: str = "", palette: Sequence[str] = ()) -> Chart:
    cutoffs = _any(results).cutoffs
    series = [
        Series(name, range(len(cutoffs)), [values(repeats, f"{metric}@{k}").mean() for k in cutoffs])
        for name, repeats in results.items()
    ]
    return Chart(
        f"{title}{metric.upper()}@k", "k, the length of the list", series, [str(k) for k in cutoffs], palette=palette
    )


def by_history(results: Results) -> Chart:
    title, label = f"{HEADLINE.upper()} by length of history", "a user's training rows (users)"
    return _by_size(results, title, label, _any(results).history_lengths, lambda each: each.per_user[HEADLINE])


def by_popularity(results: Results) -> Chart:
    def found(each: Evaluation) -> NDArray[np.float64]:
        return (each.lists[each.pair_users, :HEADLINE_CUTOFF] == each.pair_items[:, None]).any(axis=1).astype(float)

    title = f"Share of held-out rows in the top {HEADLINE_CUTOFF}, by item popularity"
    sizes = _any(results).item_counts[_any(results).pair_items]
    return _by_size(results, title, "an item's training rows (held-out rows)", sizes, found)


def coverage(evaluation: Evaluation) -> float:
    """The share of the catalogue that is in someone's top 10."""
    top = evaluation.lists[:, :HEADLINE_CUTOFF]
    return len(np.unique(top[top >= 0])) / len(evaluation.item_counts)


def _by_size(
    results: Results,
    title: str,
    x_label: str,
    sizes: NDArray[np.integer],
    measure: Callable[[Evaluation], NDArray[np.float64]],
) -> Chart:
    """Groups of about equal size; those with no training row stand apart."""
    limits = np.unique([0, *np.quantile(sizes, [0.25, 0.5, 0.75], method="lower")])
    group = np.searchsorted(limits, sizes)
    masks = [group == number for number in np.unique(group)]
    spans = [dict.fromkeys([sizes[mask].min(), sizes[mask].max()]) for mask in masks]
    labels = [f"{'-'.join(map(str, span))} ({mask.sum():,})" for span, mask in zip(spans, masks, strict=True)]
    series = []
    for name, repeats in results.items():
        table = np.stack([measure(each) for each in repeats])
        line = Series.of(name, [estimate(table[:, mask]) for mask in masks])
        series.append(line if len(results) <= MAX_SERIES_WITH_INTERVALS else Series(name, line.x, line.y))
    return Chart(title, x_label, series, labels)


def _any(results: Results) -> Evaluation:
    """All share their users and held-out rows."""
    return next(iter(results.values()))[0]
