import numpy as np
import pytest

from tdar_tf.evaluation.evaluate import Evaluation
from tdar_tf.evaluation.metrics import CUTOFFS


@pytest.fixture(scope="session")
def evaluation_of():
    """Makes the evaluation of a model that puts a user's one held-out item near the top with the given chance."""

    def make(chance, seed=0, users=300, items=400):
        data, luck = np.random.default_rng(0), np.random.default_rng([seed, int(chance * 1000)])
        held_out = data.integers(items, size=users)
        rank = np.where(luck.random(users) < chance, luck.geometric(0.15, users) - 1, 100)
        lists = (held_out[:, None] - rank[:, None] + np.arange(100)) % items
        lengths, counts = data.geometric(0.2, users) - 1, data.geometric(0.1, items) - 1
        rows = np.arange(users)
        hits = lists == held_out[:, None]
        return Evaluation(rows, lists, hits, lengths, rows, held_out, counts, np.array(CUTOFFS), np.int64(users))

    return make
