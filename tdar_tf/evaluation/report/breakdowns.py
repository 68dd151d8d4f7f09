"""Where a model's quality comes from: list length, history length, item popularity, and single users."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from tdar_tf.evaluation.comparison import Results, values
from tdar_tf.evaluation.evaluate import Evaluation
from tdar_tf.evaluation.metrics import HEADLINE, HEADLINE_CUTOFF
from tdar_tf.evaluation.report.page import Chart, Sample, Series
from tdar_tf.evaluation.statistics import quality
from tdar_tf.retrieval.catalogue import Catalogue

# Past this many models, intervals would hide the lines.
MAX_SERIES_WITH_INTERVALS = 4
SAMPLE_USERS = 4
SAMPLE_ITEMS = 5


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
    title = f"Share of held-out rows in the top {HEADLINE_CUTOFF}, by item popularity"
    label = "an item's training rows (held-out rows)"
    return _by_size(results, title, label, _any(results).pair_popularity, lambda each: each.found.astype(float))


def coverage(evaluation: Evaluation) -> float:
    """The share of the catalogue that is in someone's top 10."""
    top = evaluation.lists[:, :HEADLINE_CUTOFF]
    return len(np.unique(top[top >= 0])) / len(evaluation.item_counts)


def sample_users(catalogue: Catalogue, evaluation: Evaluation) -> list[Sample]:
    """Users with a history, drawn whatever their score."""

    def label(item: int) -> str:
        return catalogue.titles[item] or catalogue.item_ids[item]

    samples = []
    for row in np.random.default_rng(0).permutation(np.flatnonzero(evaluation.history_lengths))[:SAMPLE_USERS]:
        user = int(evaluation.users[row])
        history = catalogue.pairs.filter("liked", user=user)["item"]
        more = [f"and {len(history) - SAMPLE_ITEMS:,} more"] if len(history) > SAMPLE_ITEMS else []
        top = zip(evaluation.lists[row, :SAMPLE_ITEMS].tolist(), evaluation.hits[row].tolist(), strict=False)
        recommended = [(label(item), hit) for item, hit in top if item >= 0]
        samples.append(Sample(catalogue.user_ids[user], [*map(label, history[:SAMPLE_ITEMS]), *more], recommended))
    return samples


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
        line = Series.of(name, [quality(table[:, mask]) for mask in masks])
        series.append(line if len(results) <= MAX_SERIES_WITH_INTERVALS else Series(name, line.x, line.y))
    return Chart(title, x_label, series, labels)


def _any(results: Results) -> Evaluation:
    """All share their users and held-out rows."""
    return next(iter(results.values()))[0]
