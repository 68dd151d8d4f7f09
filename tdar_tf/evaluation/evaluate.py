"""Rank the whole catalogue for each held-out user, through the Recommender's own scoring path."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.errors import InputError
from tdar_tf.evaluation.metrics import CUTOFFS, HEADLINE, HEADLINE_CUTOFF, ranking_metrics

if TYPE_CHECKING:
    from tdar_tf.data.domain import Domain
    from tdar_tf.retrieval.recommender import Recommender

MAX_USERS = 20_000
# Every new item is scored for each sampled user, so many new items mean few users.
NEW_ITEM_PAIRS = 100_000
FEWEST_USERS = 100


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

    @property
    def found(self) -> NDArray[np.bool_]:
        """Whether each held-out pair is in its user's top 10."""
        return (self.lists[self.pair_users, :HEADLINE_CUTOFF] == self.pair_items[:, None]).any(axis=1)

    @property
    def pair_popularity(self) -> NDArray[np.integer]:
        """The training rows of each held-out pair's item. One that the catalogue lacks has none."""
        return np.append(self.item_counts, 0).take(self.pair_items, mode="clip")

    def counts(self) -> dict[str, int]:
        return {
            "held_out_users": int(self.held_out_users),
            "evaluated_users": len(self.users),
            "users_without_training_rows": int((self.history_lengths == 0).sum()),
            "held_out_items": len(np.unique(self.pair_items)),
            "items_without_training_rows": len(np.unique(self.pair_items[self.pair_popularity == 0])),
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
            "those count as misses where they were not found."
        ).format(**counts)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **{field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: Path) -> Evaluation:
        with np.load(path) as arrays:
            return cls(**{field.name: arrays[field.name][()] for field in fields(cls)})


@dataclass(frozen=True)
class Question:
    """The held-out users and their liked items. Every model and rule in a comparison answers the same one.

    Attributes:
        users: `[U]`, their rows in the catalogue, or -1 for someone whom it lacks.
        relevant: ones, those users by items. Columns past the catalogue's end are items that it lacks.
        trained: ones, all users by items, for the liked training pairs.
        hidden: all users by items, for known pairs that were not trained on and take no place in a list.
        held_out_users: how many users had a held-out row, before any sampling.
    """

    users: NDArray[np.integer]
    relevant: sparse.csr_array
    trained: sparse.csr_array
    hidden: sparse.csr_array | None
    held_out_users: int
    cutoffs: Sequence[int]

    @classmethod
    def of(
        cls,
        trained: sparse.csr_array,
        held_out: Domain,
        exclude: Domain | None = None,
        cutoffs: Sequence[int] = CUTOFFS,
        max_users: int | None = MAX_USERS,
        seed: int = 0,
    ) -> Question:
        relevant = held_out.liked()
        everyone = np.flatnonzero(np.diff(relevant.indptr))
        if not len(everyone):
            raise InputError("No held-out row is a liked one, so nothing can be measured. Give more rows.")
        users = np.sort(np.random.default_rng(seed).permutation(everyone)[:max_users])
        return cls(users, relevant[users], trained, exclude and exclude.seen(), len(everyone), cutoffs)

    def ask(self, recommender: Recommender) -> Evaluation:
        """The top 10 come from a request for 10: a model with a shortlist may begin a longer list differently."""
        length = max(self.cutoffs)
        lists, _ = recommender.top_items(self.users, min(length, HEADLINE_CUTOFF), self.hidden)
        if length > HEADLINE_CUTOFF:
            rest, _ = recommender.top_items(self.users, length, self.hidden)
            rest[(rest[:, :, None] == lists[:, None]).any(axis=2)] = -1
            lists = np.hstack([lists, np.take_along_axis(rest, np.argsort(rest < 0, axis=1, kind="stable"), axis=1)])
        return self.mark(lists[:, :length])

    def ask_among_new_items(self, recommender: Recommender) -> tuple[Evaluation, float] | None:
        """Lists of only the items with no training row, and the NDCG@10 that a random order of those would score.

        They are for a sample of the known users who chose such an item. None means that there is too little to rank.
        """
        new = np.flatnonzero(self._item_counts == 0).astype(np.int32)
        chose = np.diff(self.relevant[:, new].indptr) > 0
        rows = np.flatnonzero(chose & (self._history_lengths > 0))
        if len(new) <= HEADLINE_CUTOFF or not len(rows):
            return None
        rows = np.random.default_rng(0).permutation(rows)[: max(NEW_ITEM_PAIRS // len(new), FEWEST_USERS)]
        relevant = sparse.csr_array(self.relevant[rows] * np.isin(np.arange(self.relevant.shape[1]), new) > 0)
        question = replace(self, users=self.users[rows], relevant=relevant, cutoffs=[HEADLINE_CUTOFF])
        lists, _ = recommender.top_items(question.users, HEADLINE_CUTOFF, self.hidden, only=new)
        counts = np.diff(relevant.indptr)
        by_chance = np.tile(counts[:, None] / len(new), HEADLINE_CUTOFF)
        return question.mark(lists), float(ranking_metrics(by_chance, counts, question.cutoffs)[HEADLINE].mean())

    def mark(self, lists: NDArray[np.integer]) -> Evaluation:
        pairs, width = self.relevant.tocoo(), self.relevant.shape[1]
        places = np.arange(len(lists))[:, None] * width + lists
        return Evaluation(
            users=self.users,
            lists=lists,
            hits=np.isin(places, pairs.row.astype(np.int64) * width + pairs.col) & (lists >= 0),
            history_lengths=self._history_lengths,
            pair_users=pairs.row,
            pair_items=pairs.col,
            item_counts=self._item_counts,
            cutoffs=np.array(self.cutoffs),
            held_out_users=np.int64(self.held_out_users),
        )

    @property
    def _history_lengths(self) -> NDArray[np.integer]:
        return np.append(np.diff(self.trained.indptr), 0)[self.users]

    @cached_property
    def _item_counts(self) -> NDArray[np.integer]:
        return np.bincount(self.trained.indices, minlength=self.trained.shape[1])


def evaluate(
    recommender: Recommender,
    held_out: Domain,
    *,
    exclude: Domain | None = None,
    cutoffs: Sequence[int] = CUTOFFS,
    max_users: int | None = MAX_USERS,
    seed: int = 0,
) -> Evaluation:
    """Score the lists of the users who like an item in `held_out`; past `max_users`, of a seeded sample of them.

    `exclude` holds pairs that are known but were not trained on. Pass the validation rows when scoring the test
    rows: they cannot be hits, so they take no place in a list, unless the recommender allows repeats.
    """
    hidden = None if recommender.repeats else exclude
    return Question.of(recommender.catalogue.liked(), held_out, hidden, cutoffs, max_users, seed).ask(recommender)
