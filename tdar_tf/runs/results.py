"""From a run's fits to its files: the models, the figures on the test rows, the report and the projector."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.data.storage import save_domain
from tdar_tf.evaluation.evaluate import Evaluation, evaluate
from tdar_tf.evaluation.report import Report, sample_users, verdict, write_report
from tdar_tf.evaluation.report.results import before_and_after
from tdar_tf.presets import write_settings
from tdar_tf.recipes.fitted import Fitted
from tdar_tf.retrieval.calibration import calibrate
from tdar_tf.retrieval.recommender import Recommender
from tdar_tf.runs import figures
from tdar_tf.runs.fits import Fits
from tdar_tf.runs.inputs import Inputs
from tdar_tf.runs.models import by_popularity, save_model
from tdar_tf.training.projector import write_projector

logger = logging.getLogger(__name__)

CONTROL = "TCF without source"


def write_results(folder: Path, name: str, inputs: Inputs, settings: Settings, fits: Fits) -> None:
    split, selected = inputs.split, fits.selected
    write_settings(settings, folder / "config.yaml")
    save_domain(split.validation, folder / "held_out" / "validation")
    save_domain(split.test, folder / "held_out" / "test")

    evaluated, recall = _indexed(selected, split.train, settings)
    save_model(evaluated, folder / "models" / "evaluated")
    if fits.refitted:
        served, recall = _indexed(fits.refitted, inputs.target, settings)
        save_model(served, folder / "models" / "served")

    logger.info("Ranking the whole catalogue for the test users")
    contenders = {"TDAR" if selected.source_used else "TCF": evaluated, "Popularity": by_popularity(evaluated)}
    if fits.control and selected.source_used:
        contenders[CONTROL], _ = _indexed(fits.control, split.train, settings)
    evaluations = {
        label: evaluate(each, split.test, exclude=split.validation, max_users=settings.test_users, seed=settings.seed)
        for label, each in contenders.items()
    }
    facts = {
        "split": split.method,
        "vectors": Path(settings.text.vectors).name,
        "max_words": settings.text.max_words,
        "source_given": inputs.source is not None,
        "source_used": selected.source_used,
        "adversary_weight": selected.adversary_weight,
        "refit": settings.refit,
        "repeats": settings.repeats,
        "index_recall": recall,
        "choices": selected.choices,
        "data": {domain: summary.model_dump() for domain, summary in inputs.summaries.items()},
    }
    model, popularity, *_ = evaluations.values()
    # A model that left the source out is its own control.
    compared = {**evaluations, CONTROL: evaluations.get(CONTROL, model)} if fits.control else evaluations
    metrics = {
        **figures.figures(model, popularity),
        "without_source": figures.scores(compared[CONTROL]) if fits.control else None,
        **facts,
        "summary": figures.closing_lines(compared, facts),
    }
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=1) + "\n")

    logger.info("Writing the report")
    report = _report(name, inputs, selected, evaluations, facts)
    write_report(folder / "report.html", replace(report, samples=sample_users(evaluated, model)))
    write_projector(folder / "logs", selected.after, settings.seed)


def _indexed(fitted: Fitted, rows: Domain, settings: Settings) -> tuple[Recommender, float | None]:
    """The model as it would be served, and its recall against exact search if the catalogue needs an index."""
    recommender = replace(fitted, scorer=fitted.scorer.indexed(settings.seed)).recommender(rows, settings)
    return recommender, calibrate(recommender, recommender.scorer.index, settings.seed)


def _report(
    name: str, inputs: Inputs, fitted: Fitted, evaluations: Mapping[str, Evaluation], facts: Mapping[str, Any]
) -> Report:
    results = {label: [evaluation] for label, evaluation in evaluations.items()}
    described = {domain.capitalize(): "; ".join(summary.lines()) for domain, summary in inputs.summaries.items()}
    alignment = before_and_after(fitted.before, fitted.after)
    lines = {**described, "Method": " ".join(figures.method_lines(facts))}
    return Report(f"Training report: {name}", verdict(results), results, lines, fitted.curves, alignment)
