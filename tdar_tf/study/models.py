"""The one table of models that `tune`, `compare` and `reproduce` read."""

import importlib.util
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from tdar_tf.errors import InputError
from tdar_tf.study import grids
from tdar_tf.study.fitting import Job, als, baseline, by_recipe, ease, text_neighbours, tmn
from tdar_tf.study.grids import Space, Step, budgeted

if TYPE_CHECKING:
    from tdar_tf.recipes.fitted import Fitted


@dataclass(frozen=True)
class Model:
    """A row of the table.

    Attributes:
        space: what a budgeted search draws from.
        protocol: the paper's grids, in order.
        source: whether it takes the source.
        base: the same model without the transfer.
        factors: the choice that sets its number of latent factors.
        always_tuned: its protocol is so cheap that `compare` follows it whatever the budget.
    """

    name: str
    title: str
    fit: Callable[[Job], Fitted]
    space: Space
    protocol: Sequence[Step] = ()
    source: Literal["no", "required", "if given"] = "no"
    base: str | None = None
    factors: str | None = None
    preset: Literal["paper", "default"] = "paper"
    always_tuned: bool = False

    @property
    def ours(self) -> bool:
        """Whether all its choices are settings that `train` takes."""
        return self.fit in (tmn, by_recipe)


_LATENT, _SEQUENTIAL = budgeted("rate", "penalty"), budgeted("rate", "dropout")
_TDAR = budgeted("tdar.target_rate", "tdar.target_penalty")

PAPER_MODELS = (
    Model("tdar", "TDAR", by_recipe, _TDAR, grids.TDAR, "required", "tcf", "tcf.factors"),
    Model("tcf", "TCF", by_recipe, budgeted("tcf.rate", "tcf.penalty"), grids.TCF, factors="tcf.factors"),
    Model("tmn", "TMN", tmn, budgeted("tmn.rate", "tmn.penalty"), grids.TMN, factors="tmn.factors"),
    Model("wtcf", "WTCF", baseline, _LATENT, [*grids.TMN, *grids.LATENT]),
    Model("itempop", "ItemPop", baseline, {}),
    Model("mf", "MF", baseline, _LATENT, grids.LATENT, factors="factors"),
    Model("neumf", "NeuMF", baseline, _LATENT, grids.LATENT, factors="factors"),
    Model("conn", "CoNN", baseline, _SEQUENTIAL, grids.SEQUENTIAL),
    Model("dann", "DANN", baseline, _LATENT, [*grids.LATENT, *grids.ADVERSARY], "required", "mf", "factors"),
    Model("recdan", "Rec-DAN", baseline, _SEQUENTIAL, [*grids.SEQUENTIAL, *grids.ADVERSARY], "required", "lstm"),
)
DEFAULT = Model("default", "Ranker", by_recipe, grids.DEFAULT_RECIPE, (), "if given", "alone", preset="default")
PEERS = [
    Model(name, title, fit, {choice: values}, [grids.one(choice, values)], always_tuned=True)
    for name, title, fit, choice, values in (
        ("ease", "EASE", ease, "penalty", grids.EASE_PENALTIES),
        ("text", "Text neighbours", text_neighbours, "popularity_power", grids.POPULARITY_POWERS),
    )
]
USUAL = (DEFAULT, *PEERS, *PAPER_MODELS)
MODELS = {
    model.name: model
    for model in (
        *PAPER_MODELS,
        DEFAULT,
        *PEERS,
        Model("alone", "Ranker, no source", by_recipe, grids.DEFAULT_RECIPE, preset="default"),
        Model("lstm", "LSTM", baseline, _SEQUENTIAL, grids.SEQUENTIAL, "required"),
        Model("als", "ALS", als, grids.ALS),
    )
}


def choose(names: str | None, usual: Iterable[Model], has_source: bool) -> list[Model]:
    """The models in a comma-separated list, or those of the usual ones that the data allows."""
    if names is None:
        return [model for model in usual if has_source or model.source != "required"]
    return [named(name, has_source) for name in dict.fromkeys(map(_spelling, names.split(",")))]


def named(name: str, has_source: bool) -> Model:
    model = MODELS.get(_spelling(name))
    if model is None:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    if model.source == "required" and not has_source:
        raise InputError(f"{model.title} learns from a source domain. Give one with --source.")
    if model.name == "als" and not importlib.util.find_spec("implicit"):
        raise InputError("ALS comes from the implicit package. Install the `peers` extra: pip install '.[peers]'.")
    return model


def with_bases(models: Sequence[Model]) -> list[Model]:
    bases = [MODELS[model.base] for model in models if model.base]
    return list({model.name: model for model in (*models, *bases)}.values())


def _spelling(name: str) -> str:
    return name.strip().lower().replace("-", "")
