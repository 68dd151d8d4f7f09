"""A model's results over repeated seeds. This is the only place where a study reads test rows."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from tdar_tf.data.domain import Domain
from tdar_tf.evaluation.comparison import values
from tdar_tf.evaluation.evaluate import Evaluation, evaluate
from tdar_tf.evaluation.report.breakdowns import sample_users
from tdar_tf.evaluation.report.page import Sample
from tdar_tf.evaluation.report.results import DOTS_A_DOMAIN, Curves, Domains, before_and_after
from tdar_tf.evaluation.statistics import Estimate, lead, sample_rows
from tdar_tf.study.bench import Bench
from tdar_tf.study.fitting import Choices, Job
from tdar_tf.study.models import Model

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """`validation` and `test` have an evaluation for each seed. What follows them is from the first seed."""

    model: Model
    choices: Choices
    seeds: list[int]
    validation: list[Evaluation]
    test: list[Evaluation]
    curves: Curves
    samples: list[Sample]
    alignment: dict[str, Domains]

    def gain_over(self, base: Entry, metric: str) -> Estimate:
        """On the validation rows, so that it may guide a choice."""
        return lead(values(self.validation, metric), values(base.validation, metric))


def enter(bench: Bench, test: Domain, model: Model, choices: Choices, repeats: int) -> Entry:
    jobs = [bench.job(model, choices, repeat) for repeat in range(repeats)]
    folders = [
        bench.keep(
            "repeat", job, [test, jobs[0].settings.seed], partial(_measure, model, job, test, jobs[0].settings.seed)
        )
        for job in jobs
    ]
    details = json.loads((folders[0] / "details.json").read_bytes())
    return Entry(
        model,
        choices,
        [job.settings.seed for job in jobs],
        [Evaluation.load(folder / "validation.npz") for folder in folders],
        [Evaluation.load(folder / "test.npz") for folder in folders],
        details["curves"],
        [Sample(*each) for each in details["samples"]],
        {title: (np.array(source), np.array(target)) for title, (source, target) in details["alignment"].items()},
    )


def results_frame(entries: Mapping[str, Entry]) -> pl.DataFrame:
    """The test figures, by the names that `entries` gives."""
    rows = [
        (name, seed, metric, value)
        for name, entry in entries.items()
        for seed, evaluation in zip(entry.seeds, entry.test, strict=True)
        for metric, value in evaluation.metrics.items()
    ]
    return pl.DataFrame(rows, ["model", "seed", "metric", "value"], orient="row")


def _measure(model: Model, job: Job, test: Domain, first_seed: int, folder: Path) -> None:
    """Past `test_users`, every repeat is scored on the same sample."""
    logger.info("Fitting %s with seed %d", model.title, job.settings.seed)
    fitted = model.fit(job)
    recommender = fitted.recommender(job.train, job.settings)
    score = partial(evaluate, recommender, max_users=job.settings.test_users, seed=first_seed)
    score(job.validation).save(folder / "validation.npz")
    tested = score(test, exclude=job.validation)
    tested.save(folder / "test.npz")
    details = {}
    if job.settings.seed == first_seed:
        details = {
            "curves": fitted.curves,
            "samples": sample_users(recommender.catalogue, tested),
            "alignment": {
                title: [sample_rows(rows, DOTS_A_DOMAIN).round(4).tolist() for rows in domains]
                for title, domains in before_and_after(fitted.before, fitted.after).items()
            },
        }
    (folder / "details.json").write_text(json.dumps(details))
