"""The paper's table and figures, each as a section of the page. One whose models did not run is empty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field
from scipy import sparse

from tdar_tf.config import Section as Config
from tdar_tf.data.domain import Domain
from tdar_tf.digests import digest
from tdar_tf.evaluation import statistics
from tdar_tf.evaluation.comparison import Results, values
from tdar_tf.evaluation.metrics import HEADLINE
from tdar_tf.evaluation.report.breakdowns import by_cutoff
from tdar_tf.evaluation.report.page import Chart, Section, Series, Table
from tdar_tf.evaluation.report.results import standings
from tdar_tf.evaluation.statistics import Estimate
from tdar_tf.study.bench import DIVERGED, Bench
from tdar_tf.study.entry import Entry, enter
from tdar_tf.study.fitting import Choices
from tdar_tf.study.grids import FACTORS, fine

NEGATIVES = (1, 2, 4, 8, 16)


class DataSet(Config):
    """`published` holds table 1's interactions, users and items."""

    name: str = Field(pattern=r"^\w[\w -]*$")
    file: str
    published: tuple[int, int, int] | None = None


class Effort(NamedTuple):
    tuned: bool
    tuning_repeats: int
    repeats: int

    def of(self, sweep: Sequence[Any]) -> Sequence[Any]:
        """An untuned study only tries the ends of a sweep."""
        return sweep if self.tuned else [sweep[0], sweep[-1]]


@dataclass(frozen=True)
class Case:
    """One data set, and each model's results on it."""

    data: DataSet
    whole: Domain
    test: Domain
    bench: Bench
    entries: Mapping[str, Entry] = field(default_factory=dict)

    def results(self) -> Results:
        return {entry.model.title: entry.test for entry in self.entries.values()}

    @property
    def monitor(self) -> str:
        return self.bench.presets["paper"].training.monitor


def data_sets(cases: Sequence[Case]) -> Section:
    rows = []
    for case in cases:
        pairs, users, items = len(case.whole.pairs), case.whole.user_count, case.whole.item_count
        published = " / ".join(f"{count:,}" for count in case.data.published or ())
        counts = [f"{pairs:,}", f"{users:,}", f"{items:,}", f"{1 - pairs / (users * items):.4%}"]
        rows.append([case.data.name, Path(case.data.file).name, *counts, published])
    headers = ["Data set", "Read from", "Interactions", "Users", "Items", "Sparsity", "In the paper"]
    settings = cases[0].bench.presets["paper"]
    note = (
        f"The first is the source, as its {settings.source.k_core}-core. The word vectors are "
        f"{Path(settings.text.vectors).name}, with a cap of {settings.text.max_words} words a user or item."
    )
    return Section("Table 1: the data sets", note, [Table(headers, rows)])


def quality(cases: Sequence[Case], effort: Effort) -> Section:
    palette = list(cases[-1].results())
    charts = [
        by_cutoff(case.results(), metric, f"{case.data.name}: ", palette) for case in cases for metric in ("f1", "ndcg")
    ]
    tables = [replace(standings(case.results(), {}), folded=f"{case.data.name}, with intervals") for case in cases]
    note = f"On the test rows. Repeats: {effort.repeats}. The models are {'tuned' if effort.tuned else 'untuned'}."
    return Section("Figure 3: overall quality", note, tables, charts)


def sensitivity(case: Case, effort: Effort) -> Section:
    charts = []
    if tdar := case.entries.get("tdar"):
        best = case.bench.job(tdar.model, tdar.choices).settings.tdar
        rates, penalties = (effort.of(fine("rate", value)) for value in (best.target_rate, best.target_penalty))
        lines = [
            _sweep(case, tdar, effort, "tdar.target_penalty", penalties, f"rate {rate:g}", {"tdar.target_rate": rate})
            for rate in rates
        ]
        charts.append(_chart(case, "TDAR's rate and penalty", "the target's penalty", lines, penalties))
    sizes = effort.of(FACTORS)
    lines = [
        _sweep(case, each, effort, each.model.factors, sizes) for each in case.entries.values() if each.model.factors
    ]
    if lines:
        charts.append(_chart(case, "factor count", "latent factors", lines, sizes))
    return Section("Figure 4: tuning", "On the validation rows, with all else at its chosen value.", charts=charts)


def adaptation(cases: Sequence[Case], effort: Effort) -> Section:
    first, charts = cases[0], []
    bases = {name: entry.model.base for name, entry in first.entries.items() if entry.model.base}
    if bases:
        placed = sorted(((case.bench.distance(), case) for case in cases), key=lambda each: each[0])
        lines = [
            Series.of(
                f"{first.entries[name].model.title} over {first.entries[base].model.title}",
                [case.entries[name].gain_over(case.entries[base], case.monitor) for _, case in placed],
            )
            for name, base in bases.items()
        ]
        labels = [f"{mmd:.3f} ({case.data.name})" for mmd, case in placed]
        title = f"Gain in {first.monitor.upper()} over the base model"
        charts.append(Chart(title, "MMD to the source", lines, labels, signed=True))
    counts = effort.of(NEGATIVES)
    sampling = [first.entries[name] for name in ("tcf", "wtcf") if name in first.entries]
    if lines := [_sweep(first, entry, effort, "training.negatives", counts) for entry in sampling]:
        if tdar := first.entries.get("tdar"):
            level = values(tdar.validation, first.monitor).mean()
            lines.append(Series("TDAR, with none", range(len(counts)), [level] * len(counts)))
        charts.append(_chart(first, "negative sampling", "negatives for each positive", lines, counts))
    return Section("Figure 5: domain adaptation", "On the validation rows.", charts=charts)


def leak(cases: Sequence[Case], effort: Effort) -> Section:
    rows: list[list[str | Estimate]] = []
    for case in cases:
        bench = leaky(case.bench, case.whole)
        for entry in case.entries.values():
            if entry.model.ours and entry.model.preset == "paper":
                honest = values(entry.test)
                leaked = values(enter(bench, case.test, entry.model, entry.choices, effort.repeats).test)
                figures = statistics.quality(honest), statistics.quality(leaked), statistics.lead(leaked, honest)
                rows.append([case.data.name, entry.model.title, *figures])
    headers = ["Data set", "Model", "Training text", "Text from before the split (leaky)", "Difference"]
    note = (
        f"{HEADLINE.upper()} on the test rows. In the leaky form, a test pair's own review is among its user's and its "
        "item's words. No shop has that review before the purchase, so that figure cannot be had in service."
    )
    return Section("Honest text beside leaky text", note, [Table(headers, rows)] if rows else [])


@dataclass(frozen=True)
class _LeakyDomain(Domain):
    """The training pairs with the words of every review, as in the authors' code. No run is ever made from one."""

    whole: Domain

    def user_bags(self) -> sparse.csr_array:
        return self.whole.user_bags()

    def item_bags(self) -> sparse.csr_array:
        return self.whole.item_bags()

    def fingerprint(self) -> str:
        return digest([super().fingerprint(), self.whole])


def leaky(bench: Bench, whole: Domain) -> Bench:
    return replace(bench, train=_LeakyDomain(**vars(bench.train.by_terms(whole.terms)), whole=whole))


def _sweep(
    case: Case,
    entry: Entry,
    effort: Effort,
    name: str,
    sweep: Sequence[Any],
    title: str = "",
    also: Choices | None = None,
) -> Series:
    choices = entry.choices | (also or {})
    scores = [case.bench.trial(entry.model, choices | {name: value}, effort.tuning_repeats).score for value in sweep]
    drawn = [float("nan") if score == DIVERGED else score for score in scores]
    return Series(title or entry.model.title, range(len(sweep)), drawn)


def _chart(case: Case, subject: str, x_label: str, lines: Sequence[Series], sweep: Sequence[float]) -> Chart:
    title = f"{case.data.name}: {case.monitor.upper()} by {subject}"
    return Chart(title, x_label, lines, [f"{value:g}" for value in sweep])
