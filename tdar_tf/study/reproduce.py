"""The paper's experiments (section 5), from the configs of its pairs to one page of tables and figures."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import Field

from tdar_tf.cache import SOURCE_SEED, Workspace
from tdar_tf.config import ReadSettings, Section
from tdar_tf.data.domain import Domain
from tdar_tf.data.files import check_files
from tdar_tf.data.splitting import split_domain
from tdar_tf.data.summary import Summary
from tdar_tf.data.writing import write_frame
from tdar_tf.errors import InputError
from tdar_tf.evaluation.comparison import verdict
from tdar_tf.evaluation.report.page import write_figure, write_page
from tdar_tf.presets import read_yaml, validated
from tdar_tf.runs.inputs import apart_from, read_inputs, read_source
from tdar_tf.study import experiments
from tdar_tf.study.bench import Bench
from tdar_tf.study.compare import Findings
from tdar_tf.study.entry import enter, results_frame
from tdar_tf.study.experiments import Case, DataSet, Effort
from tdar_tf.study.fitting import SEQUENCE_TOKENS, Choices
from tdar_tf.study.folder import presets_for, studying
from tdar_tf.study.models import PAPER_MODELS, Model, choose, with_bases

FULL = Effort(tuned=True, tuning_repeats=5, repeats=10)
QUICK = Effort(tuned=False, tuning_repeats=1, repeats=1)
QUICK_SETTINGS = {"training.epochs": 5, "training.source_steps": 100, "training.validation_users": 2000}


class Pair(Section):
    """`settings` are changes to the `paper` preset, as `--set` takes them."""

    source: DataSet
    target: DataSet
    settings: dict[str, Any] = Field(default_factory=dict)


def read_pair(config: str | Path) -> Pair:
    values = read_yaml(config)
    if not any(isinstance(given := values.get(role), dict) and "file" in given for role in ("source", "target")):
        raise InputError(f"{config} names no pair of data sets. Try movies-videos, movies-cds or movies-clothes.")
    return validated(Pair, values)


def reproduce(
    configs: Sequence[str | Path],
    *,
    out: Path,
    source: str | None = None,
    targets: Sequence[str] = (),
    models: str | None = None,
    changes: Mapping[str, object] | None = None,
    quick: bool = False,
    overwrite: bool = False,
) -> Findings:
    """`source`, and one of `targets` for each config, stand in for the configs' files."""
    pairs = _pairs(configs, source, targets)
    chosen = with_bases(choose(models, PAPER_MODELS, has_source=True))
    effort = QUICK if quick else FULL
    changes = {**(QUICK_SETTINGS if quick else {}), **(changes or {})}
    cases = _read(pairs, changes, out)
    subject = [effort, [[case.bench.presets, case.whole, case.bench.source] for case in cases]]

    with studying(out, "reproduce", subject, overwrite) as draft:
        cases = [_run(case, chosen, effort) for case in cases]
        on_source = _run(
            _on_source(pairs[0].source, cases[0]), [each for each in chosen if each.source == "no"], effort
        )
        everywhere = [on_source, *cases] if on_source.entries else cases
        sections = {
            "table-1": experiments.data_sets([on_source, *cases]),
            "figure-3": experiments.quality(everywhere, effort),
            "figure-4": experiments.sensitivity(cases[0], effort),
            "figure-5": experiments.adaptation(cases, effort),
            "leak": experiments.leak(cases, effort),
        }
        for name, section in sections.items():
            if section.charts:
                write_figure(draft / f"{name}.svg", section.charts)
        frames = [
            results_frame(case.entries).select(pl.lit(case.data.name).alias("data"), pl.all()) for case in everywhere
        ]
        write_frame(pl.concat(frames), draft / "results.csv")
        choices = {case.data.name: {name: each.choices for name, each in case.entries.items()} for case in everywhere}
        (draft / "choices.json").write_text(json.dumps(choices, indent=1) + "\n")
        summary = f"On {cases[0].data.name}, {verdict(cases[0].results())}"
        title = "The paper's experiments" + (", in quick mode: untuned, and a few epochs each" if quick else "")
        write_page(draft / "report.html", title, summary, list(sections.values()))
    return Findings(summary, [table for name in ("table-1", "leak") for table in sections[name].tables])


def _pairs(configs: Sequence[str | Path], source: str | None, targets: Sequence[str]) -> list[Pair]:
    pairs = [read_pair(config) for config in configs]
    if targets and len(targets) != len(pairs):
        raise InputError(f"Give one --target for each config, in order: got {len(targets)} for {len(pairs)}.")
    for place, pair in enumerate(pairs):
        files = {"source": source, "target": targets[place] if targets else None}
        given = {role: getattr(pair, role).model_copy(update={"file": file}) for role, file in files.items() if file}
        pairs[place] = pair.model_copy(update=given)
    names = [pairs[0].source.name, *(pair.target.name for pair in pairs)]
    if any(pair.source != pairs[0].source for pair in pairs) or len(set(names)) < len(names):
        raise InputError("The configs must share one source, and each data set needs a name of its own.")
    check_files([data.file for pair in pairs for data in (pair.source, pair.target)])
    return pairs


def _read(pairs: Sequence[Pair], changes: Mapping[str, object], out: Path) -> list[Case]:
    @cache  # The pairs share one copy of the large source.
    def source(settings: ReadSettings) -> tuple[Domain, Summary]:
        return read_source(pairs[0].source.file, settings, Workspace(out), SEQUENCE_TOKENS)

    cases = []
    for pair, presets in [(pair, presets_for("paper", {**pair.settings, **changes})) for pair in pairs]:
        inputs = read_inputs(pair.target.file, None, None, presets["paper"], Workspace(out), SEQUENCE_TOKENS)
        apart, _ = apart_from(inputs.target, *source(presets["paper"].source))
        bench = Bench(out, presets, inputs.split.train, inputs.split.validation, apart)
        cases.append(Case(pair.target, inputs.target, inputs.split.test, bench))
    return cases


def _on_source(data: DataSet, first: Case) -> Case:
    """The source as a target, for the models that need one domain."""
    bench = first.bench
    assert bench.source is not None
    train, validation, test, _ = split_domain(bench.source, bench.presets["paper"].split, SOURCE_SEED)
    return Case(data, bench.source, test, replace(bench, train=train, validation=validation, source=None))


def _run(case: Case, models: Sequence[Model], effort: Effort) -> Case:
    from tdar_tf.study.search import by_protocol

    def choices(model: Model) -> Choices:
        logs = case.bench.folder / "logs" / case.data.name
        return by_protocol(case.bench, model, logs, effort.tuning_repeats) if effort.tuned else {}

    entries = {model.name: enter(case.bench, case.test, model, choices(model), effort.repeats) for model in models}
    return replace(case, entries=entries)
