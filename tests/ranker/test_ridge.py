"""The blockwise regressions against their dense formulas."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse

from tdar_tf.ranker import ridge

ITEMS = 60
RNG = np.random.default_rng(0)
# Three kinds of user, each with twenty items of their own.
FANS = (RNG.random((ITEMS, 150)) < 0.3) & (np.arange(ITEMS)[:, None] % 3 == np.arange(150) % 3)
FANS = FANS.astype(np.float32)
PENALTY = RNG.uniform(3, 9, ITEMS).astype(np.float32)
EVERY_ITEM = np.ones(ITEMS, bool)


def weights(features, known, count=ITEMS):
    kinds = (np.arange(ITEMS)[:, None] % 3).astype(np.float32)
    blocks = ridge.neighbourhoods(kinds, sparse.csr_array(FANS @ FANS.T), known)
    return ridge.ridge_weights(partial(ridge.products, features), PENALTY, blocks, count).toarray(), blocks


def dense_ease():
    inverse = np.linalg.inv(FANS @ FANS.T + np.diag(PENALTY))
    return np.eye(ITEMS) - inverse / inverse.diagonal()[:, None]


def test_one_block_is_ease():
    np.testing.assert_allclose(weights(sparse.csr_array(FANS), EVERY_ITEM)[0], dense_ease(), atol=1e-4)


def test_blocks_that_hold_each_items_neighbours_lose_nothing(monkeypatch):
    monkeypatch.setattr(ridge, "TARGETS", 10)
    monkeypatch.setattr(ridge, "CONTEXT", 25)
    found, blocks = weights(sparse.csr_array(FANS), EVERY_ITEM)
    assert max(len(context) for _, context in blocks) <= 25
    np.testing.assert_allclose(found, dense_ease(), atol=1e-4)


def test_the_largest_weights_are_kept():
    expected = dense_ease()
    expected[np.abs(expected) < np.sort(np.abs(expected))[:, -4, None]] = 0
    np.testing.assert_allclose(weights(FANS, EVERY_ITEM, 4)[0], expected, atol=1e-4)


@pytest.mark.parametrize("item", [7, 55], ids=["known", "new"])
def test_an_item_is_predicted_by_kernel_ridge_on_the_other_known_items(item):
    texts, known = np.random.default_rng(1).normal(size=(ITEMS, 8)).astype(np.float32), np.arange(ITEMS) < 50
    others, expected = known & (np.arange(ITEMS) != item), np.zeros(ITEMS)
    kernel = texts[others] @ texts[others].T + np.diag(PENALTY[others])
    expected[others] = np.linalg.solve(kernel, texts[others] @ texts[item])
    np.testing.assert_allclose(weights(texts, known)[0][item], expected, atol=1e-4)


def test_conjugate_gradients_reach_the_weighted_ridge_solution():
    rng = np.random.default_rng(2)
    features, wanted, trust = (rng.random((40, width), np.float32) for width in (6, 2, 1))
    expected = np.linalg.solve(features.T @ (trust * features) + 2 * np.eye(6), features.T @ (trust * wanted))
    np.testing.assert_allclose(ridge.ridge(features, wanted, 2, trust), expected, atol=1e-4)
