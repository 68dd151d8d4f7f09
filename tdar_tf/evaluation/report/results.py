"""What the report of `train` and `compare` says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tdar_tf.evaluation.comparison import Results, differences, values
from tdar_tf.evaluation.metrics import HEADLINE, HEADLINE_CUTOFF
from tdar_tf.evaluation.report.breakdowns import by_cutoff, by_history, by_popularity, coverage
from tdar_tf.evaluation.report.page import Chart, Sample, Section, Series, Table, write_page
from tdar_tf.evaluation.statistics import Estimate, mmd, quality, sample_rows

DOTS_A_DOMAIN = 400
# The logs that share a chart, by a word in their names. Each chart holds one kind of figure.
CURVE_GROUPS = {"on the validation rows": "@", "training loss": "loss", "classifiers' accuracy": "accuracy"}

Curves = Mapping[str, Mapping[str, Sequence[float]]]
Tables = Mapping[str, Mapping[str, NDArray[np.floating]]]
Domains = tuple[NDArray[np.floating], NDArray[np.floating]]


@dataclass(frozen=True)
class Report:
    """Plain data for one page.

    Attributes:
        evaluations: each model's test results, one a seed. The others are measured against the first.
        findings: sentences that stand before the figures.
        facts: labelled lines about the data and the settings.
        curves: each stage's logs, as in a Keras `History`.
        alignment: source and target vectors, under titles such as "Before" and "After".
        tuning: how each model was tuned.
        sections: more to show after the quality.
        p_values: whether to test every pair. A run has one test that counts, and its verdict gives it.
    """

    title: str
    verdict: str
    evaluations: Results
    facts: Mapping[str, str] = field(default_factory=dict)
    curves: Curves = field(default_factory=dict)
    alignment: Mapping[str, Domains] = field(default_factory=dict)
    samples: Sequence[Sample] = ()
    tuning: Mapping[str, str] = field(default_factory=dict)
    sections: Sequence[Section] = ()
    findings: Sequence[str] = ()
    p_values: bool = True


def write_report(path: Path, report: Report) -> None:
    results = report.evaluations
    first = next(iter(results.values()))[0]
    corrected = " The p-values are from paired tests, Holm-corrected over every pair in the table."
    long_lists = max(first.cutoffs) > HEADLINE_CUTOFF
    sections = [
        Section(
            "Quality on the test rows",
            f"A perfect top 10 has an {HEADLINE.upper()} of 1. {first.describe()} Ranges are 95% intervals."
            + corrected * report.p_values,
            [standings(results, report.tuning, report.p_values), _all_metrics(results)],
            [by_cutoff(results, "ndcg"), by_cutoff(results, "f1")] if long_lists else [],
            lines=report.findings,
        ),
        Section(
            "For whom, and for which items",
            "An average can hide that some are served badly. New users and new items are those with 0 training rows.",
            charts=[by_history(results), by_popularity(results)],
        ),
        *report.sections,
        Section(
            f"Sample users of {next(iter(results))}",
            "Drawn at random. The command tdar recommend gives the reasons for a list.",
            samples=report.samples,
        ),
        Section(
            "The two domains, before and after alignment",
            "Each dot is an embedding. The lower the maximum mean discrepancy (MMD), the more alike the domains.",
            charts=[_cloud(title, *domains) for title, domains in report.alignment.items()],
        ),
        Section(
            "Learning curves",
            "The loss should fall, and the figures on the validation rows should rise and then level off.",
            charts=_curves(report.curves),
        ),
        Section("Data and settings", tables=[Table([], list(report.facts.items()))] if report.facts else []),
    ]
    write_page(path, report.title, report.verdict, sections)


def standings(results: Results, tuning: Mapping[str, str], p_values: bool = True) -> Table:
    """The main metrics of each model, and how far it lies from the first."""
    first = next(iter(results))
    metrics = [HEADLINE, "f1@2", f"recall@{HEADLINE_CUTOFF}"]
    tested = differences(results)
    rows: list[list[str | Estimate]] = []
    for name, repeats in results.items():
        gap = tested.get((first, name))
        rows.append(
            [
                name,
                *(quality(values(repeats, metric)) for metric in metrics),
                f"{np.mean([coverage(each) for each in repeats]):.1%}",
                gap or "",
                *([_p_value(gap)] if p_values else []),
                *([tuning[name]] if tuning else []),
            ]
        )
    names = [metric.upper() for metric in metrics]
    headers = ["Model", *names, "Catalogue coverage", f"Lead of {first}", *["p"] * p_values, *["Tuning"] * bool(tuning)]
    return Table(headers, rows, bars=1)


def before_and_after(before: Tables, after: Tables) -> dict[str, Domains]:
    """A report's `alignment`, from vectors by "users" or "items" and then by "source" or "target"."""
    return {
        f"{kind.capitalize()} {when}": (tables[kind]["source"], tables[kind]["target"])
        for kind in before
        for when, tables in (("before", before), ("after", after))
    }


def _p_value(gap: Estimate | None) -> str:
    return "" if gap is None else f"{gap.p_value:.3f}" if gap.p_value >= 0.001 else "<0.001"


def _all_metrics(results: Results) -> Table:
    metrics = next(iter(results.values()))[0].per_user
    rows: list[list[str | Estimate]] = [
        [name.upper(), *(quality(values(repeats, name)) for repeats in results.values())] for name in metrics
    ]
    return Table(["Metric", *results], rows, folded="Every metric, with intervals")


def _curves(curves: Curves) -> list[Chart]:
    """A single point is no curve."""
    charts = [
        Chart(
            f"{stage}: {group}",
            "epoch",
            [Series(name, range(1, len(log) + 1), log) for name, log in logs.items() if word in name and len(log) > 1],
        )
        for stage, logs in curves.items()
        for group, word in CURVE_GROUPS.items()
    ]
    return [chart for chart in charts if chart.series]


def _cloud(title: str, source: NDArray[np.floating], target: NDArray[np.floating]) -> Chart:
    samples = {"source": sample_rows(source, DOTS_A_DOMAIN), "target": sample_rows(target, DOTS_A_DOMAIN)}
    both = np.concatenate(list(samples.values()))
    # The padding gives a second direction to vectors that have only one.
    directions = np.pad(np.linalg.svd(both - both.mean(axis=0), full_matrices=False).Vh, [(0, 1), (0, 0)])[:2]
    series = [Series(name, *(directions @ rows.T).tolist()) for name, rows in samples.items()]
    distance = mmd(samples["source"], samples["target"])
    return Chart(f"{title}: MMD {distance:.3f}", "the two main directions (PCA)", series, cloud=True)
