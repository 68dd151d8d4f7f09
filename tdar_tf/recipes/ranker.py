"""The default recipe: signals from the rows, lists from folds of them, and a Ranker trained on those lists."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from tdar_tf.config import Settings
from tdar_tf.data.domain import Domain
from tdar_tf.memory import release_memory
from tdar_tf.ranker.bought_with import basket_weights
from tdar_tf.ranker.examples import ListValidation
from tdar_tf.ranker.folds import asks_about_the_future
from tdar_tf.ranker.free_text import learned_text
from tdar_tf.ranker.inspection import head_of, reliance
from tdar_tf.ranker.mentions import telling_words
from tdar_tf.ranker.model import Ranker
from tdar_tf.ranker.scorer import RankerScorer
from tdar_tf.ranker.signals import FROM_SOURCE
from tdar_tf.recipes.fitted import Fitted
from tdar_tf.recipes.ranker_context import gather_context, twins_found
from tdar_tf.recipes.ranker_lists import Examples, gather_examples
from tdar_tf.recipes.trainer import Plan, Trainer
from tdar_tf.training.batches import Batches
from tdar_tf.training.strategy import choose_strategy

logger = logging.getLogger(__name__)

RATE_DECAY = 0.5
# With about this many hidden likes, the hidden layer is held as tightly as the linear term. More likes free it.
FEW_LIKES = 300


def fit_ranker(settings: Settings, trainer: Trainer, source: Domain | None, choices: dict[str, Any] | None) -> Fitted:
    """A refit follows the `choices` of the first fit, and finds out nothing for the summary."""
    dated = choices["dated"] if choices else asks_about_the_future(trainer.train, trainer.validation)
    likes, context, notes = gather_context(settings, trainer.train, source, dated, trainer.workspace)
    examples = gather_examples(likes, context, settings, trainer, source, with_baskets=not choices)
    baskets = examples.lists.pop("baskets", examples.lists["training"])
    basket = choices["basket"] if choices else basket_weights(examples.signals, baskets)

    def fitted(name: str, some: Examples) -> Fitted:
        model, curves = _train(name, some, settings, trainer)
        lists = some.lists["training"]
        text, words = learned_text(likes, context, model, lists, trainer.seed), likes.once(telling_words, context)
        release_memory()  # Packing the tables is the peak of a large shop.
        scorer = RankerScorer.of(some.signals, head_of(model, some.signals, lists), basket, text, words)
        shown = {"items": {"target": scorer.item_vectors(np.arange(scorer.item_count)).numpy()}}
        shares = reliance(model, some.signals, lists) if some is examples and not choices else {}
        return Fitted(scorer, context.words, curves, {"dated": dated, "basket": basket}, shown, reliance=shares)

    borrows = context.loan is not None and any(signal.group in FROM_SOURCE for signal in examples.signals)
    whole = replace(fitted("ranker", examples), notes=notes, source_used=borrows)
    if source is None or choices:
        return whole
    if not borrows:
        return replace(whole, control=whole)
    line, twins = twins_found(likes, context, source)
    control = fitted("ranker-without-source", examples.without(FROM_SOURCE)) if settings.control else None
    return replace(whole, notes=[line, *notes], twins=twins, control=control)


def _train(name: str, examples: Examples, settings: Settings, trainer: Trainer) -> tuple[Ranker, dict[str, Any]]:
    """The model, and its learning curves."""
    ranker, training, validation = settings.ranker, examples.lists["training"], examples.lists.get("validation")
    penalty = ranker.penalty / max(len(training["user"]), 1)
    hidden_penalty = penalty * FEW_LIKES / (FEW_LIKES + int(np.count_nonzero(training["labels"])))
    with choose_strategy().scope():
        names = [signal.name for signal in examples.signals]
        model = Ranker(names, ranker.units, penalty, hidden_penalty, ranker.focus, trainer.seed)
    model.adapt(examples.signals, training)
    if not len(training["user"]):
        logger.warning("There are too few rows to learn from, so the signals keep their starting weights.")
        return model, {}
    plan = Plan(ranker.steps, RATE_DECAY, None if validation is None else ListValidation(validation))
    batches = Batches(training, settings.training.batch_size, trainer.seed)
    trained = replace(trainer, plan=plan).fit(name, model, batches, [examples.stage, ranker], optimizer=ranker.rate)
    return model, {name: trained.curves}
