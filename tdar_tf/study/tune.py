"""Choosing one model's settings on the validation rows."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tdar_tf.cache import Workspace
from tdar_tf.data.files import Data
from tdar_tf.errors import InputError
from tdar_tf.presets import load_settings, write_settings
from tdar_tf.runs.inputs import read_inputs
from tdar_tf.study.bench import Bench
from tdar_tf.study.fitting import SEQUENCE_TOKENS, Choices
from tdar_tf.study.folder import presets_for, studying
from tdar_tf.study.models import named


class Tuned(NamedTuple):
    """The best choices, their figure on the validation rows, and the file that holds them."""

    title: str
    choices: Choices
    metric: str
    score: float
    file: Path


def tune(
    target: Data,
    source: Data | None = None,
    *,
    out: Path,
    model: str | None = None,
    items: Data | None = None,
    source_items: Data | None = None,
    config: str | Path | None = None,
    changes: Mapping[str, object] | None = None,
    minutes: float | None = None,
    trials: int | None = None,
    repeats: int = 1,
    overwrite: bool = False,
) -> Tuned:
    """Follows the paper's protocol, or with `minutes` or `trials` a random search within that budget.

    The model is TDAR, or TCF without a source, or with `minutes` the default recipe.
    """
    usual = "default" if minutes is not None else "tcf" if source is None else "tdar"
    chosen = named(model or usual, source is not None)
    budgeted = minutes is not None or trials is not None
    if not chosen.space:
        raise InputError(f"{chosen.title} has nothing to tune.")
    if not (budgeted or chosen.protocol):
        raise InputError(f"The paper has no protocol for {chosen.name}. Give a budget with --minutes or --trials.")
    changes = changes or {}
    settings = load_settings(config, changes) if chosen.preset == "default" else presets_for(config, changes)["paper"]
    tokens = 0 if chosen.ours else SEQUENCE_TOKENS
    inputs = read_inputs(target, source, items, settings, Workspace(out), tokens, source_items)
    bench = Bench(out, {chosen.preset: settings}, inputs.split.train, inputs.split.validation, inputs.source)

    with studying(
        out, "tune", [chosen.name, settings, bench.train, bench.validation, bench.source], overwrite
    ) as draft:
        from tdar_tf.study import search

        if budgeted:
            choices = search.by_budget(bench, chosen, out / "logs", trials, minutes, repeats)
        else:
            choices = search.by_protocol(bench, chosen, out / "logs", repeats)
        score = bench.trial(chosen, choices, repeats).score
        (draft / "choices.json").write_text(json.dumps(choices, indent=1) + "\n")
        if chosen.ours:
            write_settings(bench.job(chosen, choices).settings, draft / "config.yaml")
    file = out / ("config.yaml" if chosen.ours else "choices.json")
    return Tuned(chosen.title, choices, settings.training.monitor, score, file)
