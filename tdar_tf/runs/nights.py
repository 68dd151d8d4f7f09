"""The figures that outlast a run when `--overwrite` replaces it."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from tdar_tf.errors import InputError
from tdar_tf.evaluation.metrics import HEADLINE
from tdar_tf.evaluation.report.page import Chart, Section, Series, Table
from tdar_tf.evaluation.rules import BESTSELLERS
from tdar_tf.evaluation.statistics import Estimate
from tdar_tf.runs.run_folder import HISTORY, MANIFEST, RunFolder

logger = logging.getLogger(__name__)

NIGHTS_SHOWN = 60
LABELS = 6


class Night(BaseModel):
    """One line of the history. The figures are NDCG@10 on that run's own test rows."""

    finished: datetime
    model: str
    ndcg: float
    interval: tuple[float, float]
    best_rule: str
    rule_ndcg: float
    rows: int
    users: int
    items: int

    @classmethod
    def of(cls, figures: Mapping[str, Any], finished: float) -> Night:
        """From metrics.json. The first release compared with bestsellers alone."""
        rule = figures.get("best_rule", BESTSELLERS)
        return cls(
            finished=datetime.fromtimestamp(int(finished), UTC),
            model=figures["model"],
            ndcg=figures["metrics"][HEADLINE],
            interval=figures["intervals"][HEADLINE],
            best_rule=rule,
            rule_ndcg=figures.get("rules", {}).get(rule, figures["popularity"])["metrics"][HEADLINE],
            **{name: figures["data"]["target"][name] for name in ("rows", "users", "items")},
        )

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.ndcg, *self.interval, p_value=float("nan"))


def carry_over(old: Path, draft: Path) -> list[Night]:
    """Gives the draft the history of the run in `old`, and that run as its last line. Damage stops no new run."""
    lines = (old / HISTORY).read_bytes().splitlines() if (old / HISTORY).exists() else []
    if (old / MANIFEST).exists():
        try:
            night = Night.of(RunFolder.open(old).figures(), (old / MANIFEST).stat().st_mtime)
            lines.append(night.model_dump_json().encode())
        except InputError as error:
            logger.warning("The replaced run's figures are left out of the history. %s", error)
    if lines:
        (draft / HISTORY).write_bytes(b"\n".join([*lines, b""]))
    nights = []
    for line in lines:
        with suppress(ValidationError):
            nights.append(Night.model_validate_json(line))
    return nights


def over_the_nights(nights: Sequence[Night]) -> Section:
    """The last of `nights` is the new run."""
    title, nights = "Over the nights", nights[-NIGHTS_SHOWN:]
    if len(nights) < 2:
        return Section(title)
    places = range(len(nights))
    step = -(-len(nights) // LABELS)
    days = [f"{night.finished:%b %d}" if place % step == 0 else "" for place, night in enumerate(nights)]
    quality = [
        Series.of(" or ".join(dict.fromkeys(night.model for night in nights)), [night.estimate for night in nights]),
        Series("Best simple rule", places, [night.rule_ndcg for night in nights]),
    ]
    sizes = [Series("Rows", places, [night.rows for night in nights])]
    rows: list[list[str | Estimate]] = [
        [
            f"{night.finished:%Y-%m-%d %H:%M}",
            night.model,
            night.estimate,
            f"{night.rule_ndcg:.4f}, {night.best_rule.lower()}",
            *(f"{count:,}" for count in (night.rows, night.users, night.items)),
        ]
        for night in reversed(nights)
    ]
    headers = ["Finished (UTC)", "Model", HEADLINE.upper(), "Best simple rule", "Rows", "Users", "Items"]
    return Section(
        title,
        "This run, and those that it replaced. Each has its own test rows, so watch the gap to the rule.",
        [Table(headers, rows, folded="Each night's figures")],
        [Chart(HEADLINE.upper(), "run", quality, days), Chart("Rows read", "run", sizes, days)],
    )
