"""What tuning tries: the paper's protocol (5.1.5), and the spaces of the budgeted searches."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tdar_tf.study import fitting
from tdar_tf.study.fitting import Choices, Measure

Space = Mapping[str, Sequence[Any]]

RATES = (0.0001, 0.001, 0.01, 0.1)
PENALTIES = (0.001, 0.01, 0.1, 1.0)
DROPOUTS = (0.1, 0.3, 0.5, 0.7)
BATCH_SIZES = (64, 128, 256, 512, 1024)
FACTORS = (8, 16, 32, 64, 128)
DOMAIN_RATES = (0.00001, 0.0001, 0.001, 0.01, 0.1, 1.0)
FINE_RATIOS = (0.2, 0.5, 1, 2, 5)
FINE_DROPOUT_STEPS = (-0.1, -0.05, 0, 0.05, 0.1)

DEFAULT_RECIPE: Space = {
    "ranker.penalty": (5, 15, 45, 135),
    "ranker.units": (8, 32, 64),
    "ranker.focus": (0, 0.3, 0.5),
    "ranker.steps": (40, 80, 160),
    "ranker.folds": (4, 8, 16),
}
ALS: Space = {"regularization": (0.1, 1.0, 10.0, 100.0), "alpha": (1.0, 4.0, 16.0, 64.0)}
EASE_PENALTIES = (3, 10, 30, 100, 300, 1000, 3000)
POPULARITY_POWERS = (0, 0.25, 0.5, 1)


class Step(NamedTuple):
    """One grid of a protocol.

    Attributes:
        grid: from the choices so far.
        model: the model that is fitted, if not the one being tuned.
        measure: what should be highest, if not the quality on the validation rows.
    """

    title: str
    grid: Callable[[Choices], Space]
    model: str | None = None
    measure: Measure | None = None


def coarse(rate: str, other: str) -> Space:
    return {rate: RATES, other: DROPOUTS if other == "dropout" else PENALTIES}


def budgeted(rate: str, other: str) -> Space:
    """A few trials cannot afford the coarse grid's far ends, where little is learned."""
    return {rate: fine(rate, 0.01), other: coarse(rate, other)[other][:-1]}


def fine(name: str, best: float) -> list[float]:
    if name == "dropout":
        return [round(best + step, 2) for step in FINE_DROPOUT_STEPS]
    return [float(f"{best * ratio:.3g}") for ratio in FINE_RATIOS]


def one(name: str, values: Sequence[Any], measure: Measure | None = None) -> Step:
    return Step(name, lambda _: {name: values}, measure=measure)


def coarse_then_fine(rate: str, other: str, measure: Measure | None = None) -> list[Step]:
    return [
        Step(f"{rate} coarse", lambda _: coarse(rate, other), measure=measure),
        Step(f"{rate} fine", lambda best: {name: fine(name, best[name]) for name in (rate, other)}, measure=measure),
    ]


def single_domain(rate: str, other: str, factors: str | None) -> list[Step]:
    sizes = [one(factors, FACTORS)] if factors else []
    return [*coarse_then_fine(rate, other), one("training.batch_size", BATCH_SIZES), *sizes]


TMN = [step._replace(model="tmn") for step in single_domain("tmn.rate", "tmn.penalty", "tmn.factors")]
TCF = [*TMN, *single_domain("tcf.rate", "tcf.penalty", "tcf.factors")]
TDAR = [
    *TMN,
    *coarse_then_fine("tdar.source_rate", "tdar.source_penalty", fitting.source_quality),
    one("tdar.classifier_rate", DOMAIN_RATES, fitting.classifier_accuracy),
    one("tdar.adversarial_rate", DOMAIN_RATES, fitting.classifier_confusion),
    *single_domain("tdar.target_rate", "tdar.target_penalty", "tcf.factors"),
]
LATENT = single_domain("rate", "penalty", "factors")
SEQUENTIAL = single_domain("rate", "dropout", None)
ADVERSARY = [one("classifier_rate", DOMAIN_RATES), one("adversarial_rate", DOMAIN_RATES)]
