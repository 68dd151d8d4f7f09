"""Paired tests between models that were scored on the same users."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from tdar_tf.evaluation.evaluate import Evaluation
from tdar_tf.evaluation.metrics import HEADLINE
from tdar_tf.evaluation.statistics import Estimate, holm, lead, quality

# Each model's evaluations, one a seed.
Results = Mapping[str, Sequence[Evaluation]]


def values(repeats: Sequence[Evaluation], metric: str = HEADLINE) -> NDArray[np.float64]:
    """`[seeds, users]`."""
    return np.stack([evaluation.per_user[metric] for evaluation in repeats])


def differences(
    results: Results, pairs: Iterable[tuple[str, str]] | None = None, metric: str = HEADLINE
) -> dict[tuple[str, str], Estimate]:
    """First minus second for the given pairs, or for all. The p-values are Holm-corrected; the intervals are not."""
    found = {
        (first, second): lead(values(results[first], metric), values(results[second], metric))
        for first, second in (combinations(results, 2) if pairs is None else pairs)
    }
    corrected = holm([difference.p_value for difference in found.values()])
    return {pair: found[pair]._replace(p_value=p_value) for pair, p_value in zip(found, corrected, strict=True)}


def verdict(results: Results) -> str:
    """How the first model stands against the others, in a sentence."""
    first, *others = results
    tested = differences(results)
    groups: dict[str, list[str]] = {"ahead of": [], "behind": [], "not clearly different from": []}
    for other in others:
        gap = tested[first, other]
        side = "ahead of" if gap.mean > 0 else "behind"
        groups[side if gap.significant else "not clearly different from"].append(other)
    standing = "; ".join(f"{words} {_listed(names)}" for words, names in groups.items() if names)
    score = f"{first} scores {HEADLINE.upper()} {quality(values(results[first]))} on the test rows"
    return f"{score}: {standing}." if others else f"{score}."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
