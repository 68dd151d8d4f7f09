"""The default recipe: signals from the rows, lists from folds of them, and a Ranker trained on those lists."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.errors import InputError
from tdar_tf.ranker import folds
from tdar_tf.ranker.bought_with import basket_lists, basket_weights
from tdar_tf.ranker.context import Context, Group, build_signals
from tdar_tf.ranker.examples import ListValidation, joined, make_lists
from tdar_tf.ranker.free_text import learned_text
from tdar_tf.ranker.inspection import head_of, reliance
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.mentions import telling_words
from tdar_tf.ranker.model import Ranker
from tdar_tf.ranker.scorer import RankerScorer
from tdar_tf.ranker.signal import Signal
from tdar_tf.ranker.signals import FROM_SOURCE, GROUPS
from tdar_tf.ranker.storage import load_arrays, load_signals, save_arrays, save_signals
from tdar_tf.ranker.tables import Arrays
from tdar_tf.recipes.fitted import Fitted
from tdar_tf.recipes.ranker_context import gather_context, twins_found
from tdar_tf.recipes.trainer import Plan, Trainer
from tdar_tf.training.batches import Batches
from tdar_tf.training.strategy import choose_strategy

logger = logging.getLogger(__name__)

RATE_DECAY = 0.5
# With about this many hidden likes, the hidden layer is held as tightly as the linear term. More likes free it.
FEW_LIKES = 300
# What an item's dates or title mean shows only over several folds, unless each has very many rows.
FEWEST_PERIODS, FEWEST_ITEM_FOLDS, MANY_ROWS = 6, 4, 2_000_000


def fit_ranker(settings: Settings, trainer: Trainer, source: Domain | None, choices: dict[str, Any] | None) -> Fitted:
    dated = choices["dated"] if choices else folds.asks_about_the_future(trainer.train, trainer.validation)
    likes, context, notes = gather_context(settings, trainer.train, source, dated, trainer.workspace)
    groups = _groups(settings, trainer.extensions.signals, context)

    def build(folder: Path) -> None:
        logger.info("Building signals from %s rows: %s", f"{len(likes):,}", ", ".join(groups))
        signals = build_signals(groups, likes, context)
        names, rng = [signal.name for signal in signals], np.random.default_rng(trainer.seed)
        save_signals(folder, signals)
        for part, made in _training_lists(likes, context, groups, names, settings, rng, not choices).items():
            save_arrays(folder / f"{part}.npz", made)
        if trainer.validation is not None:
            fold, most = folds.held_out(likes, trainer.validation, context.repeats), settings.training.validation_users
            save_arrays(folder / "validation.npz", make_lists(fold, signals, names, most, context.repeats, rng))

    read = settings.ranker.model_dump(include={"folds", "examples"}), settings.training.validation_users
    given = [trainer.train, trainer.validation, source, trainer.extensions, list(groups), notes, settings.text]
    stage = trainer.workspace.stage(
        "signals", [given, read, settings.ranker.encoder, settings.seed, settings.repeats, dated], build
    )
    signals, lists = (
        load_signals(stage.folder),
        {file.stem: load_arrays(file) for file in stage.folder.glob("[btv]*.npz")},
    )

    basket = choices["basket"] if choices else basket_weights(signals, lists.pop("baskets", lists["training"]))

    def fitted(name: str, kept: Sequence[Signal]) -> Fitted:
        places = [place for place, signal in enumerate(signals) if any(signal is each for each in kept)]
        narrowed = {part: each | {"signals": each["signals"].take(places, axis=2)} for part, each in lists.items()}
        model, curves = _train(name, kept, narrowed["training"], narrowed.get("validation"), settings, trainer, stage)
        scorer = RankerScorer.of(
            kept,
            head_of(model, narrowed["training"]),
            basket,
            learned_text(likes, context, model, narrowed["training"], trainer.seed),
            likes.once(telling_words, context),
        )
        shares = reliance(model, kept, narrowed["training"]) if choices is None and name == "ranker" else {}
        shown = {"items": {"target": scorer.item_vectors(np.arange(scorer.item_count)).numpy()}}
        return Fitted(scorer, context.words, curves, {"dated": dated, "basket": basket}, shown, reliance=shares)

    alone = [signal for signal in signals if signal.group not in FROM_SOURCE]
    whole = replace(fitted("ranker", signals), notes=notes, source_used=len(alone) < len(signals))
    if source is None or choices is not None:
        return whole
    if whole.source_used:
        line, twins = twins_found(likes, context, source)
        whole = replace(whole, notes=[line, *notes], twins=twins)
    if not settings.control:
        return whole
    control = fitted("ranker-without-source", alone) if whole.source_used else whole
    return replace(whole, control=control)


def _groups(settings: Settings, own: Mapping[str, Group], context: Context) -> dict[str, Group]:
    known, without = {**GROUPS, **own}, set(settings.ranker.without)
    if unknown := without - (known.keys() - {"popularity"}):
        others = ", ".join(name for name in known if name != "popularity")
        raise InputError(f"ranker.without cannot hold {', '.join(sorted(unknown))}. It takes any of {others}.")
    return {name: group for name, group in known.items() if name not in without and group.applies(context)}


def _training_lists(
    likes: Likes,
    context: Context,
    groups: Mapping[str, Group],
    names: Sequence[str],
    settings: Settings,
    rng: np.random.Generator,
    with_baskets: bool,
) -> dict[str, Arrays]:
    """From periods where dates count, else or where those give too few from random parts, and from new items."""
    count, wanted = settings.ranker.folds, settings.ranker.examples
    parts: list[Arrays] = []
    baskets: dict[str, Arrays] = {}

    def take(some: Iterable[folds.Fold], fewest: int) -> int:
        fewest, found = min(fewest, 1 + MANY_ROWS // len(likes)), 0
        for taken, fold in enumerate((each for each in some if each.known.popularity.any()), 1):
            signals = build_signals(groups, fold.known, context)
            if with_baskets and not parts and (hidden := basket_lists(likes, fold, signals, names)):
                baskets["baskets"] = hidden
            parts.append(lists := make_lists(fold, signals, names, 1 + wanted // (1 + fewest), context.repeats, rng))
            found += int(np.count_nonzero(lists["labels"][fold.known.activity[lists["user"]] > 0]))
            if found >= wanted and taken >= fewest:
                break
        return found

    if not context.dated or take(folds.periods(likes, count, context.repeats), FEWEST_PERIODS) < wanted / 4:
        take(folds.random_parts(likes, count, context.described, context.repeats, rng), 1)
    if not context.dated and folds.new_share(likes, context.described) > 0.01:
        take(folds.new_items(likes, FEWEST_ITEM_FOLDS, context.described, rng), FEWEST_ITEM_FOLDS)
    return {"training": joined(parts), **baskets}


def _train(
    name: str,
    signals: Sequence[Signal],
    training: Arrays,
    validation: Arrays | None,
    settings: Settings,
    trainer: Trainer,
    made_from: object,
) -> tuple[Ranker, dict[str, dict[str, list[float]]]]:
    ranker, count = settings.ranker, len(training["user"])
    penalty = ranker.penalty / max(count, 1)
    hidden_penalty = penalty * FEW_LIKES / (FEW_LIKES + int(np.count_nonzero(training["labels"])))
    with choose_strategy().scope():
        names = [signal.name for signal in signals]
        model = Ranker(names, ranker.units, penalty, hidden_penalty, ranker.focus, trainer.seed)
    model.adapt(signals, training)
    if not count:
        logger.warning("There are too few rows to learn from, so the signals keep their starting weights.")
        return model, {}
    plan = Plan(ranker.steps, RATE_DECAY, None if validation is None else ListValidation(validation))
    batches = Batches(training, settings.training.batch_size, trainer.seed)
    trained = replace(trainer, plan=plan).fit(name, model, batches, [made_from, ranker], optimizer=ranker.rate)
    return model, {name: trained.curves}
