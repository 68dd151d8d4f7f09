"""Rank the whole catalogue for each held-out user, through the Recommender's own scoring path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tdar_tf.errors import InputError
from tdar_tf.evaluation.metrics import CUTOFFS, ranking_metrics

if TYPE_CHECKING:
    from tdar_tf.data.domain import Domain
    from tdar_tf.retrieval.recommender import Recommender

MAX_USERS = 20_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One model's lists for the held-out users, and what is needed to score them any way.

    Attributes:
        users: `[U]`, the rows of the evaluated users.
        lists: `[U, K]`, their recommended items, best first, -1 where a list runs out.
        hits: `[U, K]`, whether each of those was held out.
        history_lengths: `[U]`, their number of training rows.
        pair_users, pair_items: the held-out pairs, as positions in `users` and as item rows.
        item_counts: each catalogue item's number of training rows.
        cutoffs: the list lengths that are scored.
        held_out_users: how many users had a held-out row, before any sampling.
    """

    users: NDArray[np.integer]
    lists: NDArray[np.integer]
    hits: NDArray[np.bool_]
    history_lengths: NDArray[np.integer]
    pair_users: NDArray[np.integer]
    pair_items: NDArray[np.integer]
    item_counts: NDArray[np.integer]
    cutoffs: NDArray[np.integer]
    held_out_users: np.integer

    @cached_property
    def per_user(self) -> dict[str, NDArray[np.float64]]:
        return ranking_metrics(self.hits, np.bincount(self.pair_users), self.cutoffs.tolist())

    @property
    def metrics(self) -> dict[str, float]:
        return {name: float(values.mean()) for name, values in self.per_user.items()}

    def counts(self) -> dict[str, int]:
        items = np.unique(self.pair_items)
        return {
            "held_out_users": int(self.held_out_users),
            "evaluated_users": len(self.users),
            "users_without_training_rows": int((self.history_lengths == 0).sum()),
            "held_out_items": len(items),
            "items_without_training_rows": int((self.item_counts[items] == 0).sum()),
            "catalogue_items": len(self.item_counts),
        }

    def describe(self) -> str:
        counts = self.counts()
        sampled = len(self.users) < self.held_out_users
        who = "a seeded sample of {evaluated_users:,} of {held_out_users:,}" if sampled else "{held_out_users:,}"
        return (
            "All {catalogue_items:,} items were ranked for " + who + " held-out users. "
            "{users_without_training_rows:,} of them had no training row: they got the popular items, and count. "
            "{items_without_training_rows:,} of their {held_out_items:,} held-out items had no training row: "
            "those were ranked with the rest, and count as misses where they were not found."
        ).format(**counts)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **{field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: Path) -> Evaluation:
        with np.load(path) as arrays:
            return cls(**{field.name: arrays[field.name][()] for field in fields(cls)})


def evaluate(
    recommender: Recommender,
    held_out: Domain,
    *,
    exclude: Domain | None = None,
    cutoffs: Sequence[int] = CUTOFFS,
    max_users: int = MAX_USERS,
    seed: int = 0,
) -> Evaluation:
    """Score the lists of the users who like an item in `held_out`; past `max_users`, of a seeded sample of them.

    `exclude` holds pairs that are known but were not trained on. Pass the validation rows when scoring the test
    rows: they cannot be hits, so they take no place in a list, unless the recommender allows repeats.
    """
    relevant = held_out.liked()
    everyone = np.flatnonzero(np.diff(relevant.indptr))
    if not len(everyone):
        raise InputError("No held-out row is a liked one, so nothing can be measured. Give more rows.")
    users = np.sort(np.random.default_rng(seed).permutation(everyone)[:max_users])
    hidden = None if exclude is None or recommender.repeats else exclude.seen()
    lists, _ = recommender.top_items(users, max(cutoffs), hidden)
    pairs = relevant[users].tocoo()
    item_count = relevant.shape[1]
    places = np.arange(len(users))[:, None] * item_count + lists
    trained = recommender.catalogue.liked()
    return Evaluation(
        users=users,
        lists=lists,
        hits=np.isin(places, pairs.row.astype(np.int64) * item_count + pairs.col) & (lists >= 0),
        history_lengths=np.diff(trained.indptr)[users],
        pair_users=pairs.row,
        pair_items=pairs.col,
        item_counts=np.bincount(trained.indices, minlength=item_count),
        cutoffs=np.array(cutoffs),
        held_out_users=np.int64(len(everyone)),
    )
