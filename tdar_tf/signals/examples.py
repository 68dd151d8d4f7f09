"""Lists as `fit` takes them: batches for training, and a validator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from tdar_tf.evaluation.metrics import HEADLINE_CUTOFF, ranking_metrics
from tdar_tf.layers.encoders import Batch
from tdar_tf.signals.evidence import Arrays
from tdar_tf.signals.matrices import Dense
from tdar_tf.training.batches import Batches

_LISTS_AT_ONCE = 1024


def as_batch(lists: Arrays, mask: Dense) -> Batch:
    """Empty places hold item 0 with no weight. `mask` hides signals."""
    present = lists["items"] >= 0
    return {
        **lists,
        "items": np.maximum(lists["items"], 0),
        "signals": lists["signals"] * mask,
        "offsets": np.where(present, lists["offsets"], np.float32(-1e9)),
        "weights": present.astype(np.float32),
    }


class ListBatches(Batches):
    def __init__(self, lists: Arrays, mask: Dense, batch_size: int, seed: int) -> None:
        super().__init__(lists, batch_size, seed)
        self.mask = mask

    def complete(self, batch: Batch, rng: np.random.Generator) -> Batch:
        return as_batch(batch, self.mask)


class ListValidation:
    """Scores the lists of held-out pairs. A pair that has no list, such as one of a new user, is not counted.

    Its `likelihood` uses every pair's whole list, so on a few hundred pairs it is much steadier than NDCG.
    """

    def __init__(self, lists: Arrays, mask: Dense) -> None:
        self.lists, self.mask = lists, mask
        _, self._users, self._relevant = np.unique(lists["user"], return_inverse=True, return_counts=True)

    def __call__(self, model: Any) -> dict[str, float]:
        likelihoods, ranks = self.by_pair(model)
        hits = np.zeros((len(self._relevant), HEADLINE_CUTOFF + 1), bool)
        hits[self._users, np.minimum(ranks, HEADLINE_CUTOFF)] = True
        metrics = ranking_metrics(hits[:, :-1], self._relevant, (2, HEADLINE_CUTOFF))
        figures = {name: float(metrics[name].mean()) for name in ("ndcg@10", "f1@2")}
        return {"likelihood": float(likelihoods.mean()), **figures}

    def by_pair(self, model: Any) -> tuple[Dense, NDArray[np.int64]]:
        """Each pair's log likelihood, and its estimated rank from 0."""
        likelihoods, ranks = [], []
        for start in range(0, len(self.lists["user"]), _LISTS_AT_ONCE):
            batch = as_batch(
                {name: part[start : start + _LISTS_AT_ONCE] for name, part in self.lists.items()}, self.mask
            )
            logits = model(batch).numpy()
            likelihoods.append(log_softmax(logits + batch["offsets"], axis=1)[:, 0])
            # The pair's own weight counts too: off the shortlist, it is one of many that were not looked at.
            ahead = (np.exp(batch["offsets"]) * (logits >= logits[:, :1])).sum(axis=1)
            ranks.append(np.rint(ahead).astype(int) - 1)
        return np.concatenate(likelihoods), np.concatenate(ranks)
