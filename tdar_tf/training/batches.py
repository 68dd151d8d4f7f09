"""The datasets that feed `fit`. A batch depends only on the seed and the step, so a resumed fit repeats itself."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tdar_tf.data.domain import Domain
from tdar_tf.errors import InputError
from tdar_tf.layers.encoders import Batch


class BatchSource(Protocol):
    def __len__(self) -> int:
        """The steps in an epoch."""

    def batch(self, step: int) -> Batch:
        """The batch of this step, counted from the first epoch's start."""


class Batches:
    """The rows of `columns`, shuffled anew each epoch. The last batch is filled from the epoch's first rows.

    >>> Batches({"user": np.arange(5)}, batch_size=2).batch(0)["user"].shape
    (2,)
    """

    def __init__(self, columns: Batch, batch_size: int = 1024, seed: int = 0) -> None:
        self.columns, self.seed = columns, seed
        self.rows = len(next(iter(columns.values())))
        if self.rows < 1 or batch_size < 1:
            raise InputError(f"Training needs rows and a batch size above 0; got {self.rows} and {batch_size}.")
        self.batch_size = min(batch_size, self.rows)
        self._epoch, self._order = -1, np.arange(0)

    def __len__(self) -> int:
        return -(-self.rows // self.batch_size)

    def batch(self, step: int) -> Batch:
        epoch, position = divmod(step, len(self))
        if epoch != self._epoch:
            self._epoch, self._order = epoch, np.random.default_rng([self.seed, 0, epoch]).permutation(self.rows)
        start = position * self.batch_size
        rows = np.sort(self._order.take(np.arange(start, start + self.batch_size), mode="wrap"))
        batch = {name: column[rows] for name, column in self.columns.items()}
        return self.complete(batch, np.random.default_rng([self.seed, 1, step]))

    def complete(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """Override this to add what is sampled at each step."""
        return batch


class UnseenItems:
    """Draws uniformly from the items that a user has not seen, with no rejection."""

    def __init__(self, seen: sparse.csr_array) -> None:
        seen = seen.sorted_indices()
        self._items, self._starts = seen.shape[1], seen.indptr
        seen_below = np.arange(seen.nnz) - np.repeat(seen.indptr[:-1], np.diff(seen.indptr))
        # The extra value gives the search something to read when nothing has been seen.
        self._unseen_below = np.append(seen.indices - seen_below, 0).astype(np.int32)

    def draw(self, users: NDArray[np.int32], count: int, rng: np.random.Generator) -> NDArray[np.int32]:
        """`[len(users), count]` items. Someone who has seen everything gets any items."""
        start, end = self._starts[users][:, None], self._starts[users + 1][:, None]
        unseen = self._items - (end - start)
        ranks = (rng.random((len(users), count)) * np.where(unseen > 0, unseen, self._items)).astype(np.int32)
        # The item of a rank among the unseen is that rank plus the seen items below it: a binary search in each row.
        position = np.repeat(start, count, axis=1)
        for power in reversed(range(int((end - start).max(initial=0)).bit_length())):
            further = np.minimum(position + (1 << power), end)
            position += (further - position) * (self._unseen_below.take(further - 1) <= ranks)
        return ((ranks + position - start) % self._items).astype(np.int32)


class PairBatches(Batches):
    """A domain's liked pairs: `user` `[B]`, and `items` `[B, 1 + negatives]` with the positive first.

    `weighted` adds WTCF's `weights`: 1 for the positive, and a negative's popularity over the mean popularity.
    """

    def __init__(
        self, domain: Domain, batch_size: int = 1024, negatives: int = 4, seed: int = 0, weighted: bool = False
    ) -> None:
        users, items = (ids.astype(np.int32) for ids in domain.liked().nonzero())
        super().__init__({"user": users, "items": items[:, None]}, batch_size, seed)
        self.negatives, self.weighted = negatives, weighted
        self._unseen = UnseenItems(domain.seen())
        popularity = np.bincount(items, minlength=len(domain.item_ids))
        self._weights = (popularity / popularity.mean()).astype(np.float32)

    def complete(self, batch: Batch, rng: np.random.Generator) -> Batch:
        batch["items"] = np.hstack([batch["items"], self._unseen.draw(batch["user"], self.negatives, rng)])
        if self.weighted:
            batch["weights"] = self._weights[batch["items"]]
            batch["weights"][:, 0] = 1
        return batch


class DomainBatches:
    """A `source` and a `target` batch at each step. An epoch is one pass over the target; the source runs on."""

    def __init__(self, source: BatchSource, target: BatchSource) -> None:
        self.source, self.target = source, target

    def __len__(self) -> int:
        return len(self.target)

    def batch(self, step: int) -> Batch:
        return {"source": self.source.batch(step), "target": self.target.batch(step)}
