"""Any models on one target, over repeated seeds, each with the same tuning budget."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tdar_tf.cache import Workspace
from tdar_tf.data.domain import Domain
from tdar_tf.data.files import Data
from tdar_tf.data.writing import write_frame
from tdar_tf.errors import InputError
from tdar_tf.evaluation.comparison import differences, values, verdict
from tdar_tf.evaluation.metrics import HEADLINE
from tdar_tf.evaluation.report.breakdowns import by_cutoff
from tdar_tf.evaluation.report.page import Section, Table, write_figure
from tdar_tf.evaluation.report.results import Report, standings, write_report
from tdar_tf.evaluation.statistics import Estimate
from tdar_tf.runs.inputs import apart_from, read_inputs, read_source
from tdar_tf.study.bench import Bench
from tdar_tf.study.entry import Entry, enter, results_frame
from tdar_tf.study.fitting import SEQUENCE_TOKENS
from tdar_tf.study.folder import presets_for, studying
from tdar_tf.study.models import MODELS, USUAL, Model, choose, with_bases


class Findings(NamedTuple):
    verdict: str
    tables: list[Table]


def compare(
    target: Data,
    sources: Mapping[str, Data],
    *,
    out: Path,
    models: str | None = None,
    items: Data | None = None,
    source_items: Sequence[Data] | None = None,
    config: str | Path | None = None,
    changes: Mapping[str, object] | None = None,
    repeats: int = 3,
    trials: int = 1,
    overwrite: bool = False,
) -> Findings:
    """Writes results.csv, tests.csv, choices.json, quality.svg and report.html. `sources` are by their labels.

    Each model tries `trials` settings on the validation rows, the given ones first. With several sources, the models
    that transfer run once for each, and their base models join them.
    """
    chosen = choose(models, USUAL, bool(sources))
    several = len(sources) > 1
    # One figure selects for all models, or those selected by the headline figure would be favoured.
    presets = presets_for(config, changes or {}, borrowed=["training.monitor"])
    settings = presets["paper"]
    if source_items and len(source_items) != len(sources):
        raise InputError(f"Give --source-items one file or quoted glob for each of the {len(sources)} sources.")
    inputs = read_inputs(target, None, items, settings, Workspace(out), SEQUENCE_TOKENS)
    read = {
        label: apart_from(inputs.target, *read_source(data, settings.source, Workspace(out), SEQUENCE_TOKENS, theirs))
        for (label, data), theirs in zip_longest(sources.items(), source_items or ())
    }
    for label in (label for label, (domain, _) in read.items() if not domain.pairs["liked"].any()):
        raise InputError(f"The source {label} has no liked row that is not a copy of the target's.")
    alone = Bench(out, presets, inputs.split.train, inputs.split.validation, None)
    benches = {label: replace(alone, source=domain) for label, (domain, _) in read.items()}

    with studying(
        out, "compare", [presets, inputs.target, [each.source for each in benches.values()]], overwrite
    ) as draft:
        entries: dict[tuple[str, str], Entry] = {}
        for model in with_bases(chosen) if several else chosen:
            for label, bench in benches.items() if benches and model.source != "no" else [("", alone)]:
                label = label if several else ""
                entries[model.name, label] = _tuned(bench, inputs.split.test, model, label, trials, repeats)
        ranking = [_rank_sources(benches, entries)] if several else []
        facts = {
            "Target": inputs.summaries["target"].lines()[0],
            **{f"Source {label}": summary.lines()[0] for label, (_, summary) in read.items()},
            "Split": f"{inputs.split.method}, the same in all {repeats} repeats, which differ in the seed of training",
            "Words of the paper's models": (
                f"{Path(settings.text.vectors).name} vectors, at most {settings.text.max_words} words a row"
            ),
        }
        return _write(draft, entries, trials, facts, ranking)


def _tuned(bench: Bench, test: Domain, model: Model, label: str, trials: int, repeats: int) -> Entry:
    if trials == 1 and not model.always_tuned:
        return enter(bench, test, model, {}, repeats)
    from tdar_tf.study.search import by_budget, by_protocol

    logs = bench.folder / "logs" / label
    choices = by_protocol(bench, model, logs) if model.always_tuned else by_budget(bench, model, logs, trials)
    return enter(bench, test, model, choices, repeats)


def _budget(model: Model, trials: int) -> str:
    if model.always_tuned:
        trials = math.prod(map(len, model.space.values()))
    return "none" if not model.space else "untuned" if trials == 1 else f"{trials} trials"


def _write(
    draft: Path, entries: Mapping[tuple[str, str], Entry], trials: int, facts: dict[str, str], more: Sequence[Section]
) -> Findings:
    # The validation rows pick the leader: the best of many on the test rows would owe some of its lead to luck.
    ranked = sorted(entries.items(), key=lambda each: -values(each[1].validation).mean())
    named = {f"{name}:{label}" if label else name: entry for (name, label), entry in ranked}
    titled = {entry.model.title + (f" ({label})" if label else ""): entry for (_, label), entry in ranked}
    results = {title: entry.test for title, entry in titled.items()}

    write_frame(results_frame(named), draft / "results.csv")
    tests = [(*pair, *gap) for pair, gap in differences({name: entry.test for name, entry in named.items()}).items()]
    columns = ["model", "other", "difference", "low", "high", "p_holm"]
    write_frame(pl.DataFrame(tests, columns, orient="row"), draft / "tests.csv")
    choices = {name: entry.choices for name, entry in named.items()}
    (draft / "choices.json").write_text(json.dumps(choices, indent=1) + "\n")
    write_figure(draft / "quality.svg", [by_cutoff(results, "ndcg"), by_cutoff(results, "f1")])

    aligned = [(title, entry) for title, entry in titled.items() if entry.alignment][:1]
    report = Report(
        "Comparison",
        f"{verdict(results)} It was the best on the validation rows.",
        results,
        facts,
        curves={title: list(entry.curves.values())[-1] for title, entry in titled.items() if entry.curves},
        alignment={f"{title}, {when}": rows for title, entry in aligned for when, rows in entry.alignment.items()},
        samples=ranked[0][1].samples,
        tuning={title: _budget(entry.model, trials) for title, entry in titled.items()},
        sections=more,
    )
    write_report(draft / "report.html", report)
    return Findings(report.verdict, [standings(results, report.tuning), *(each.tables[0] for each in more)])


def _rank_sources(benches: Mapping[str, Bench], entries: Mapping[tuple[str, str], Entry]) -> Section:
    """`entries` are by model and source. The first model that transfers decides the order; without one, MMD does."""
    bases = {entry.model.name: entry.model.base for entry in entries.values() if entry.model.base}
    distances = {label: bench.distance() for label, bench in benches.items()}
    gains = {
        label: [
            entries[name, label].gain_over(entries.get((base, label)) or entries[base, ""], HEADLINE)
            for name, base in bases.items()
        ]
        for label in benches
    }
    nearest = sorted(distances, key=distances.__getitem__)
    rows: list[list[str | Estimate]] = [
        [label, *gains[label], f"{distances[label]:.3f}", str(nearest.index(label) + 1)]
        for label in sorted(nearest, key=lambda label: [-gain.mean for gain in gains[label]])
    ]
    headers = ["Source, best first", *(f"Gain of {MODELS[name].title}" for name in bases), "MMD", "Rank by MMD"]
    note = (
        f"A gain is in {HEADLINE.upper()} over the same model without the transfer, on the validation rows, so the "
        "test figures stay fair whichever source you pick. MMD is the distance between the domains' text features."
    )
    return Section("The sources", note, [Table(headers, rows)])
