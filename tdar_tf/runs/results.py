"""From a run's fits to its files: the models, the figures on the test rows, the report and the projector."""

import json
import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.data.storage import save_domain
from tdar_tf.evaluation.evaluate import Question
from tdar_tf.evaluation.metrics import CUTOFFS, HEADLINE, HEADLINE_CUTOFF
from tdar_tf.evaluation.report.breakdowns import sample_users
from tdar_tf.evaluation.report.page import Sample, Section, Table
from tdar_tf.evaluation.report.results import Report, before_and_after, write_report
from tdar_tf.evaluation.rules import Sales, sales_rows
from tdar_tf.presets import write_settings
from tdar_tf.recipes.fitted import Fitted
from tdar_tf.retrieval.calibration import calibrate, measure_recall
from tdar_tf.retrieval.recency import choose_half_life
from tdar_tf.retrieval.recommender import Recommender
from tdar_tf.runs.figures import AGAINST_CONTROL, Standing, method_lines, repeat_lines, scores
from tdar_tf.runs.fits import Selection
from tdar_tf.runs.inputs import Inputs
from tdar_tf.runs.models import save_model
from tdar_tf.runs.nights import Night, carry_over, over_the_nights
from tdar_tf.runs.run_folder import SALES
from tdar_tf.training.projector import write_projector

logger = logging.getLogger(__name__)

# Longer lists cost several times as much, and wait for `evaluate`.
SHORT_CUTOFFS = [k for k in CUTOFFS if k <= HEADLINE_CUTOFF]
TWINS_SHOWN = 20


class Measured(NamedTuple):
    """What is known of the evaluated model once it is stored. `selected` has lost its scorer."""

    selected: Fitted
    has_control: bool
    standing: Standing
    samples: list[Sample]
    half_life: float | None
    recall: float | None


def measure(draft: Path, inputs: Inputs, settings: Settings, selection: Selection) -> Measured:
    """Stores the selected model and the held-out rows in `draft`, and asks it about the test rows."""
    split, selected = inputs.split, selection.selected
    save_domain(split.validation, draft / "held_out" / "validation")
    save_domain(split.test, draft / "held_out" / "test")
    half_life = choose_half_life(split.train, split.validation)
    evaluated = _save(selected, split.train, settings, half_life, draft / "models" / "evaluated")
    recall = None if settings.refit else measure_recall(evaluated, evaluated.scorer.index, settings.seed)

    logger.info("Measuring the model and the simple rules on the test rows")
    standing = _standing(evaluated, inputs, settings, selection)
    samples, findings = sample_users(evaluated.catalogue, standing.own), replace(selected, scorer=None, control=None)
    return Measured(findings, selection.control is not None, standing, samples, half_life, recall)


def write_results(
    draft: Path, out: Path, inputs: Inputs, settings: Settings, measured: Measured, refitted: Fitted | None
) -> None:
    """Completes `draft`, which is to replace whatever run is in `out`."""
    selected, has_control, standing, samples, half_life, recall = measured
    write_settings(settings, draft / "config.yaml")
    if refitted:
        served = _save(refitted, inputs.target, settings, half_life, draft / "models" / "served")
        recall = measure_recall(served, served.scorer.index, settings.seed)
    *_, control = standing.models.values()  # A model that left the source out is its own control.
    metrics = {
        **standing.figures(),
        "without_source": scores(control) if has_control else None,
        "recipe": settings.recipe,
        "split": inputs.split.method,
        "vectors": Path(settings.text.vectors).name,
        "max_words": settings.text.max_words,
        "source_given": inputs.source is not None,
        "source_used": selected.source_used,
        "adversary_weight": selected.adversary_weight,
        "refit": settings.refit,
        "repeats": settings.repeats,
        "index_recall": recall,
        "bestseller_half_life": half_life,
        "choices": selected.choices,
        "data": {domain: summary.model_dump() for domain, summary in inputs.summaries.items()},
    }
    notes, method = _notes(inputs, settings, measured), [*method_lines(metrics), *_serving_lines(metrics)]
    metrics["summary"] = [*standing.lines("test users", AGAINST_CONTROL), *notes, *method]
    (draft / "metrics.json").write_text(json.dumps(metrics, indent=1) + "\n")

    described = {domain.capitalize(): "; ".join(summary.lines()) for domain, summary in inputs.summaries.items()}
    report = Report(
        f"Training report: {out.resolve().name}",
        f"By {HEADLINE.upper()}, {standing.verdict()}",
        {name: [each] for name, each in standing.evaluations.items()},
        facts={**described, "Method": " ".join(method)},
        curves=selected.curves,
        alignment=before_and_after(selected.before, selected.after),
        samples=samples,
        sections=[over_the_nights([*carry_over(out, draft), Night.of(metrics, time.time())]), *_insides(selected)],
        findings=[*standing.findings(AGAINST_CONTROL), *notes],
        p_values=False,
    )
    write_report(draft / "report.html", report)
    if selected.after:
        write_projector(draft / "logs", selected.after, settings.seed)


def _save(fitted: Fitted, rows: Domain, settings: Settings, half_life: float | None, folder: Path) -> Recommender:
    recommender = _indexed(fitted, rows, settings, half_life)
    save_model(recommender, folder)
    sales_rows(rows).write_parquet(folder / SALES)
    return recommender


def _indexed(fitted: Fitted, rows: Domain, settings: Settings, half_life: float | None) -> Recommender:
    """The model as it would be served."""
    recommender = replace(fitted, scorer=fitted.scorer.indexed(settings.seed)).recommender(rows, settings, half_life)
    calibrate(recommender, recommender.scorer.index, settings.seed)
    return recommender


def _standing(evaluated: Recommender, inputs: Inputs, settings: Settings, selection: Selection) -> Standing:
    (train, validation, test, _), (selected, control) = inputs.split, selection
    sales = Sales(sales_rows(train), (train.user_count, train.item_count), settings.repeats)
    hidden = None if settings.repeats else validation
    question = Question.of(sales.liked, test, hidden, SHORT_CUTOFFS, settings.test_users, settings.seed)
    models = {selected.model: question.ask(evaluated)}
    if control and selected.source_used:
        alone = _indexed(control, train, settings, evaluated.catalogue.half_life)
        models[f"{control.model}, no source"] = question.ask(alone)
    rules = {rule: sales.answer(rule, question) for rule in sales.tuned(validation)}
    return Standing(models, rules, question.ask_among_new_items(evaluated))


def _notes(inputs: Inputs, settings: Settings, measured: Measured) -> list[str]:
    notes = list(measured.selected.notes)
    if inputs.source is not None and not measured.selected.source_used:
        notes.insert(0, "The source was left out of the model, so it added nothing.")
    elif inputs.source is not None and not measured.has_control:
        notes.insert(0, "What the source added was not measured: --set control=true measures it.")
    if settings.repeats:
        return notes
    train, validation, test, _ = inputs.split
    first_purchases = len(validation.pairs) + len(test.pairs)
    return [*notes, *repeat_lines(1 - first_purchases / (len(inputs.target.reviews) - len(train.reviews)))]


def _serving_lines(metrics: dict[str, Any]) -> list[str]:
    lines = [
        "The served model was refitted on all rows."
        if metrics["refit"]
        else "The served model is the evaluated one: it learned from the training rows alone."
    ]
    if days := metrics["bestseller_half_life"]:
        lines.append(f"Strangers get what sells now: a sale counts half after {days} day{'s' * (days > 1)}.")
    if (recall := metrics["index_recall"]) is not None:
        lines.append(f"It searches by an index, whose recall@10 against scoring every item is {recall:.3f}.")
    return lines


def _insides(fitted: Fitted) -> list[Section]:
    shares = [(group, float(share)) for group, share in sorted(fitted.reliance.items(), key=lambda each: -each[1])]
    twins = []
    if fitted.twins is not None:
        ranked = fitted.twins.select("title", "source_title", "confidence").sort("confidence", descending=True)
        twins = ranked.gather_every(max(1, -(-len(ranked) // TWINS_SHOWN))).rows()
    return [
        Section(
            f"What {fitted.model} relies on",
            "The share of its ranking quality that is lost without each group of signals. Groups can stand in for "
            "each other, so the shares need not add up to 100%.",
            [Table(["Signals", "Lost without them"], shares, bars=1)] if shares else [],
        ),
        Section(
            "Sample twins in the source",
            "Items beside the source's item that reads most like each. A match counts in step with its confidence, so "
            "check that the confident ones are right.",
            [Table(["Your item", "The source's item", "Confidence"], twins, bars=2)] if twins else [],
        ),
    ]
