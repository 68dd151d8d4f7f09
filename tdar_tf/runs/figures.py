"""The figures on the test rows, as JSON values and as plain sentences."""

from collections.abc import Mapping
from typing import Any

from tdar_tf.evaluation.evaluate import Evaluation
from tdar_tf.evaluation.metrics import HEADLINE
from tdar_tf.evaluation.statistics import Estimate, estimate

_SPLITS = {"column": "named by the split column", "time": "the latest", "random": "drawn at random"}
_AGAINST_POPULARITY = ("The model beats popularity", "Popularity beats the model", "No clear lead over popularity")
_AGAINST_CONTROL = ("The source helped", "The source did harm", "The source made no clear difference")


def figures(model: Evaluation, popularity: Evaluation) -> dict[str, Any]:
    return {
        **scores(model),
        "popularity": scores(popularity),
        "counts": model.counts(),
        "note": model.describe(),
    }


def scores(evaluation: Evaluation) -> dict[str, Any]:
    estimates = {name: estimate(values) for name, values in evaluation.per_user.items()}
    return {
        "metrics": {name: each.mean for name, each in estimates.items()},
        "intervals": {name: [each.low, each.high] for name, each in estimates.items()},
    }


def closing_lines(evaluations: Mapping[str, Evaluation], facts: Mapping[str, Any]) -> list[str]:
    """`evaluations` holds the model, popularity and perhaps the model without the source, in that order."""
    headline = {name: each.per_user[HEADLINE] for name, each in evaluations.items()}
    model, popularity, *control = headline.values()
    lines = [
        f"{HEADLINE.upper()} for {len(model):,} test users, with its 95% interval:",
        *(f"  {name:<20}{estimate(values)}" for name, values in headline.items()),
        _standing(estimate(model - popularity), _AGAINST_POPULARITY),
    ]
    if facts["source_used"] and control:
        lines.append(_standing(estimate(model - control[0]), _AGAINST_CONTROL))
    elif facts["source_used"]:
        lines.append("Whether the source helped was not measured: --set control=true measures it.")
    return [*lines, *method_lines(facts)]


def method_lines(facts: Mapping[str, Any]) -> list[str]:
    if facts["source_used"]:
        source = f"The adversary's weight is {facts['adversary_weight']:g}."
    elif facts["source_given"]:
        source = "The source did not help on the validation rows, so it was left out and the adversary's weight is 0."
    else:
        source = "No source was given, so there was no adversary."
    lines = [
        source,
        *setup_lines(facts),
        "The served model was refitted on all rows."
        if facts["refit"]
        else "The served model is the evaluated one: it learned from the training rows alone.",
    ]
    if facts["index_recall"] is not None:
        lines.append(f"It searches by an index, whose recall@10 against exact search is {facts['index_recall']:.3f}.")
    return lines


def setup_lines(facts: Mapping[str, Any]) -> list[str]:
    return [
        f"The test rows are {_SPLITS[facts['split']]}.",
        f"Word vectors: {facts['vectors']}, with a cap of {facts['max_words']} words a user or item.",
    ]


def _standing(gain: Estimate, sentences: tuple[str, str, str]) -> str:
    ahead, behind, unclear = sentences
    sentence = unclear if not gain.significant else ahead if gain.mean > 0 else behind
    return f"{sentence}: {gain.mean:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})."
