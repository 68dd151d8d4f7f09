"""Measuring a finished run: on its own test rows, or on a file of the rows that came after it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.config import ReadSettings
from tdar_tf.data.counts import ones_at, positions
from tdar_tf.data.domain import Domain
from tdar_tf.data.files import Data
from tdar_tf.data.reading import read_domain
from tdar_tf.data.storage import load_domain, read_stored
from tdar_tf.errors import InputError
from tdar_tf.evaluation.evaluate import Question
from tdar_tf.evaluation.metrics import CUTOFFS
from tdar_tf.evaluation.rules import Sales, sales_rows
from tdar_tf.presets import read_yaml, validated
from tdar_tf.retrieval.catalogue import Catalogue
from tdar_tf.runs.figures import Standing, method_lines, repeat_lines, scores
from tdar_tf.runs.run_folder import SALES, RunFolder

if TYPE_CHECKING:
    from tdar_tf.runs.run import Run

EVALUATED = "models/evaluated"


@dataclass(frozen=True)
class Records:
    """What a run's folder tells of the rows behind its models."""

    run: Run
    stored: RunFolder

    @cached_property
    def held_out(self) -> tuple[Domain, Domain]:
        with self.stored.reading("held_out") as folder:
            return load_domain(folder / "validation"), load_domain(folder / "test")

    @cached_property
    def evaluated(self) -> Sales:
        return self._sales(EVALUATED)

    @cached_property
    def served(self) -> Sales:
        return self._sales("models/served") if self.run.metrics["refit"] else self.evaluated

    @cached_property
    def known(self) -> pl.DataFrame:
        """`user`, `item` and `time` of all the run's rows, held out or not."""
        return pl.concat([self.served.rows, *map(sales_rows, self.held_out)]).drop("liked")

    @property
    def keeps_sales(self) -> bool:
        return f"{EVALUATED}/{SALES}" in self.stored.manifest["files"]

    def unchecked(self) -> list[str]:
        lines = []
        if not self.keeps_sales and self.run.metrics["data"]["target"]["rows_with_date"]:
            lines.append("This run keeps no dates of its training rows, so recent bestsellers could not be checked.")
        if not self.keeps_sales and self.run.metrics["repeats"]:
            lines.append("This run keeps no repeat purchases, so own favourites count each item once.")
        return lines

    def _sales(self, model: str) -> Sales:
        with self.stored.reading(model) as folder:
            if self.keeps_sales:
                rows = read_stored(folder / SALES)
            else:
                pairs = Catalogue.load(folder / "catalogue").pairs
                rows = pairs.select("user", "item", "liked", time=pl.lit(None, pl.Int64))
        ids = self.held_out[0]
        return Sales(rows, (ids.user_count, ids.item_count), self.run.metrics["repeats"])


def on_test_rows(records: Records) -> dict[str, Any]:
    facts, sales, (validation, test) = records.run.metrics, records.evaluated, records.held_out
    question = Question.of(sales.liked, test, None if sales.repeats else validation, max_users=None)
    rules = {rule: sales.answer(rule, question) for rule in sales.tuned(validation)}
    model = records.run.evaluated
    standing = Standing({facts["model"]: question.ask(model)}, rules, question.ask_among_new_items(model))
    summary = [*standing.lines("test users"), standing.own.describe(), *records.unchecked(), *method_lines(facts)]
    kept = {name: facts[name] for name in ("recipe", "split", "vectors", "max_words")}
    return {**standing.figures(), **kept, "summary": summary}


def on_later_rows(runs: Sequence[Records], data: Data, reading: Mapping[str, object]) -> dict[str, Any]:
    """The served models of one or two runs, and the first one's rules, on the rows that neither run had."""
    first = runs[0]
    with first.stored.reading("config.yaml") as config:
        settings = read_yaml(config)["target"] | {"k_core": 0, "thin_to": None} | dict(reading)
    later, notes = _after(runs, read_domain(data, validated(ReadSettings, settings))[0])
    questions = [_question(each, later) for each in runs]
    models = {
        name: question.ask(each.run.served) for name, each, question in zip(_names(runs), runs, questions, strict=True)
    }
    rules = {rule: first.served.answer(rule, questions[0]) for rule in first.evaluated.tuned(first.held_out[0])}
    standing = Standing(models, rules, questions[0].ask_among_new_items(first.run.served))
    if unknown := later.item_count - later.item_ids.is_in(first.held_out[0].item_ids.implode()).sum():
        notes.append(f"{unknown:,} of the {later.item_count:,} items in them are not in the run, and count as misses.")
    return {
        **standing.figures(),
        "recipe": first.run.metrics["recipe"],
        "against": next(({"model": name, **scores(each)} for name, each in list(models.items())[1:]), None),
        "rows": len(later.reviews),
        "summary": [*standing.lines("users of the later rows"), *notes, *first.unchecked()],
    }


def _after(runs: Sequence[Records], domain: Domain) -> tuple[Domain, list[str]]:
    """The rows that are new to every run, and sentences on how they were told from the others."""
    rows = domain.rows()
    had = np.any([_had(each, domain) for each in runs], axis=0)[domain.reviews["pair"]]
    latest = pl.concat(each.known["time"] for each in runs).max()
    # Without dates, a repeat purchase cannot be told from the row that the run learned from.
    after = rows.select(pl.col("time") > pl.lit(latest, pl.Int64)).to_series()
    dated, fresh = after.is_not_null().to_numpy(), after.fill_null(pl.Series(~had)).to_numpy()
    repeats = any(each.run.metrics["repeats"] for each in runs)
    kept = fresh if repeats else fresh & ~had
    whose = "the run's" if len(runs) == 1 else "the runs'"
    notes = []
    if isinstance(latest, int) and dated.any():
        source = "" if all(each.keeps_sales for each in runs) else " as far as the held-out rows tell"
        moment = datetime.fromtimestamp(latest, UTC)
        notes.append(f"Rows count if they come after {moment:%Y-%m-%d %H:%M} UTC, {whose} latest date{source}.")
    if not dated.all():
        notes.append(
            f"For {(~dated).sum():,} rows, the file or {whose} data has no date, so their order could not be checked. "
            "They count if the user did not already have the item."
        )
    if not repeats and fresh.any():
        notes += repeat_lines(had[fresh].mean())
    later = domain.without_words().keep_reviews(kept)
    if not later.pairs["liked"].any():
        raise InputError(" ".join([f"None of the {len(rows):,} distinct rows is a liked one that came later.", *notes]))
    later = later.keep(later.pairs["liked"].to_numpy()).compact()
    return later, [f"{len(later.reviews):,} of the file's {len(rows):,} distinct rows were scored.", *notes]


def _had(records: Records, domain: Domain) -> NDArray[np.bool_]:
    """Whether the run has each of the domain's pairs."""
    ids = records.held_out[0]
    pairs = pl.DataFrame(
        {
            "user": positions(domain.user_ids, ids.user_ids).gather(domain.pairs["user"]),
            "item": positions(domain.item_ids, ids.item_ids).gather(domain.pairs["item"]),
        }
    )
    found = pairs.with_row_index().join(records.known, on=["user", "item"], how="semi")["index"]
    return np.isin(np.arange(len(pairs)), found)


def _question(records: Records, later: Domain) -> Question:
    """In the run's own integer ids. The users keep the order of `later`, so that two runs' answers pair up."""
    ids = records.held_out[0]
    users = positions(later.user_ids, ids.user_ids).fill_null(-1).to_numpy()
    past_the_end = pl.int_range(later.item_count, eager=True) + ids.item_count
    items = positions(later.item_ids, ids.item_ids).fill_null(past_the_end)
    shape = later.user_count, ids.item_count + later.item_count
    relevant = ones_at(later.pairs["user"], items.gather(later.pairs["item"]), shape)
    return Question(users, relevant, records.served.liked, None, len(users), CUTOFFS)


def _names(runs: Sequence[Records]) -> list[str]:
    if len(runs) == 1:
        return [runs[0].run.metrics["model"]]
    folders = [each.run.folder for each in runs]
    if folders[0].resolve() == folders[1].resolve():
        raise InputError(f"Both runs are {folders[0]}. Name another run to test it against.")
    short = folders[0].name != folders[1].name
    return [f"{each.run.metrics['model']} ({each.run.folder.name if short else each.run.folder})" for each in runs]
