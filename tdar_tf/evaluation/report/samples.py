"""A few evaluated users, with their lists and the words behind them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tdar_tf.evaluation.evaluate import Evaluation
from tdar_tf.retrieval.contract import request

if TYPE_CHECKING:
    from tdar_tf.retrieval.recommender import Recommender

USERS = 4
ITEMS = 5
WORDS = 3


class Suggestion(NamedTuple):
    item: str
    words: Sequence[str]
    hit: bool


class Sample(NamedTuple):
    user: str
    history: Sequence[str]
    recommended: Sequence[Suggestion]


def sample_users(recommender: Recommender, evaluation: Evaluation, explained: bool = True) -> list[Sample]:
    """Users with a history, drawn whatever their score. `explained` needs a scorer that knows its words."""
    catalogue = recommender.catalogue
    liked = catalogue.liked()

    def label(item: int) -> str:
        return catalogue.titles[item] or catalogue.item_ids[item]

    def words(user: str, items: list[int]) -> list[list[str]]:
        if not (explained and items):
            return [[] for _ in items]
        inputs = request("explain", user_id=user, item_id=catalogue.item_ids[items].to_list())
        return [[word.decode() for word in row[:WORDS] if word] for row in recommender.call("explain", inputs)["words"]]

    samples = []
    for row in np.random.default_rng(0).permutation(np.flatnonzero(evaluation.history_lengths))[:USERS]:
        user = catalogue.user_ids[int(evaluation.users[row])]
        history = liked[[evaluation.users[row]]].indices.tolist()
        more = [f"and {len(history) - ITEMS:,} more"] if len(history) > ITEMS else []
        items = [item for item in evaluation.lists[row, :ITEMS].tolist() if item >= 0]
        recommended = map(Suggestion, map(label, items), words(user, items), evaluation.hits[row].tolist())
        samples.append(Sample(user, [*map(label, history[:ITEMS]), *more], list(recommended)))
    return samples
