"""The ranker's signals and its lists, as a stage that an interrupted run takes up again."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tdar_tf.cache import Stage
from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.errors import InputError
from tdar_tf.memory import release_memory
from tdar_tf.ranker import folds
from tdar_tf.ranker.bought_with import basket_lists
from tdar_tf.ranker.context import Context, Group, build_signals
from tdar_tf.ranker.examples import joined, make_lists
from tdar_tf.ranker.likes import Likes
from tdar_tf.ranker.matrices import in_parallel
from tdar_tf.ranker.signal import Signal
from tdar_tf.ranker.signals import GROUPS
from tdar_tf.ranker.storage import load_arrays, load_signals, save_arrays, save_signals
from tdar_tf.ranker.tables import Arrays
from tdar_tf.recipes.trainer import Trainer

logger = logging.getLogger(__name__)

# What an item's dates or title mean shows only over several folds, unless each has very many rows.
FEWEST_PERIODS, FEWEST_ITEM_FOLDS, MANY_ROWS = 6, 4, 2_000_000
# Up to this size, several folds' tables fit in memory at once.
FEW_ROWS, FEW_ITEMS = 300_000, 20_000


class Examples(NamedTuple):
    """The `signals` of all rows, and `lists` by their use: "training", and perhaps "validation" and "baskets"."""

    signals: list[Signal]
    lists: dict[str, Arrays]
    stage: Stage

    def without(self, groups: Collection[str]) -> Examples:
        kept = [place for place, signal in enumerate(self.signals) if signal.group not in groups]
        lists = {use: each | {"signals": each["signals"].take(kept, axis=2)} for use, each in self.lists.items()}
        return Examples([self.signals[place] for place in kept], lists, self.stage)


def gather_examples(
    likes: Likes, context: Context, settings: Settings, trainer: Trainer, source: Domain | None, with_baskets: bool
) -> Examples:
    groups = _groups(settings, trainer.extensions.signals, context)

    def build(folder: Path) -> None:
        logger.info("Building signals from %s rows: %s", f"{len(likes):,}", ", ".join(groups))
        signals = build_signals(groups, likes, context)
        names, rng = [signal.name for signal in signals], np.random.default_rng(trainer.seed)
        save_signals(folder, signals)
        lists = {}
        if trainer.validation is not None:
            fold, most = folds.held_out(likes, trainer.validation, context.repeats), settings.training.validation_users
            lists["validation"] = make_lists(fold, signals, names, most, context.repeats, rng.spawn(1)[0])
        del signals  # A large shop's tables are held once, not beside each fold's.
        for use, made in (lists | _training_lists(likes, context, groups, names, settings, rng, with_baskets)).items():
            save_arrays(folder / f"{use}.lists.npz", made)

    read = settings.model_dump(include={"seed", "repeats", "text"}), settings.training.validation_users
    own = settings.ranker.model_dump(include={"folds", "examples", "encoder"}), context.encoded is None, context.dated
    given = [trainer.train, trainer.validation, source, trainer.extensions, list(groups), with_baskets]
    stage = trainer.workspace.stage("signals", [given, read, own], build)
    lists = {file.name.partition(".")[0]: load_arrays(file) for file in stage.folder.glob("*.lists.npz")}
    return Examples(load_signals(stage.folder), lists, stage)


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
    is_small = len(likes) <= FEW_ROWS and likes.shape[1] <= FEW_ITEMS

    def lists_of(fold: folds.Fold, most: int, rng: np.random.Generator, is_first: bool) -> tuple[Arrays, int]:
        """With the number of hidden likes of users who have a history."""
        signals = build_signals(groups, fold.known, context)
        if with_baskets and is_first and (hidden := basket_lists(likes, fold, signals, names)):
            baskets["baskets"] = hidden
        if not is_small:
            release_memory()
        lists = make_lists(fold, signals, names, most, context.repeats, rng)
        return lists, int(np.count_nonzero(lists["labels"][fold.known.activity[lists["user"]] > 0]))

    def take(some: Iterable[folds.Fold], fewest: int) -> int:
        fewest, found, taken = min(fewest, 1 + MANY_ROWS // len(likes)), 0, 0
        usable, most = (each for each in some if each.known.popularity.any()), 1 + wanted // (1 + fewest)

        def suffice(examples: int) -> bool:
            """One more fold would overshoot by more than is missing."""
            return taken >= fewest and examples + examples / taken / 2 >= wanted

        while not suffice(found):
            # A small shop builds side by side the folds that it would need even if every hidden like were listed.
            jobs, hoped = list[tuple[folds.Fold, int, np.random.Generator, bool]](), found
            for fold in usable:
                jobs.append((fold, most, rng.spawn(1)[0], not parts and not jobs))
                taken, hoped = taken + 1, hoped + fold.hidden.nnz
                if not is_small or suffice(hoped):
                    break
            if not jobs:
                break
            for lists, examples in in_parallel(lists_of, jobs):
                parts.append(lists)
                found += examples
        return found

    if not context.dated or take(folds.periods(likes, count, context.repeats), FEWEST_PERIODS) < wanted / 4:
        take(folds.random_parts(likes, count, context.described, context.repeats, rng), 1)
    if not context.dated and folds.new_share(likes, context.described) > 0.01:
        take(folds.new_items(likes, FEWEST_ITEM_FOLDS, context.described, rng), FEWEST_ITEM_FOLDS)
    return {"training": joined(parts), **baskets}
