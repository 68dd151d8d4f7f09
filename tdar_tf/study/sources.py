"""Which of several sources serves a target best."""

from collections.abc import Mapping

from tdar_tf.evaluation.metrics import HEADLINE
from tdar_tf.evaluation.report.page import Section, Table
from tdar_tf.evaluation.statistics import Estimate
from tdar_tf.study.bench import Bench
from tdar_tf.study.entry import Entry
from tdar_tf.study.fitting import text_distance
from tdar_tf.study.models import MODELS


def distance(bench: Bench) -> float:
    """With TMN as the settings give it, so that the figure depends on the data and not on a search."""
    return bench.trial(MODELS["tdar"], {}, measure=text_distance).score


def rank_sources(benches: Mapping[str, Bench], entries: Mapping[tuple[str, str], Entry]) -> Section:
    """`entries` are by model and source. The first model that transfers decides the order; without one, MMD does."""
    bases = {entry.model.name: entry.model.base for entry in entries.values() if entry.model.base}
    distances = {label: distance(bench) for label, bench in benches.items()}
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
