import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from tdar_tf.errors import InputError
from tdar_tf.training.batches import Batches, DomainBatches, PairBatches, UnseenItems
from tests.models import shops


def epoch_of(batches, epoch, key):
    return np.concatenate([batches.batch(epoch * len(batches) + step)[key] for step in range(len(batches))])


def test_each_epoch_covers_every_row_in_full_batches_and_a_new_order():
    batches = Batches({"row": np.arange(50)}, batch_size=8)
    first, second = epoch_of(batches, 0, "row"), epoch_of(batches, 1, "row")
    assert len(first) == 56
    assert set(first) == set(second) == set(range(50))
    assert (first != second).any()


def test_a_batch_depends_only_on_the_seed_and_the_step():
    used = shops.pairs()
    epoch_of(used, 3, "items")
    assert np.array_equal(used.batch(14)["items"], shops.pairs().batch(14)["items"])
    assert not np.array_equal(used.batch(14)["items"], PairBatches(shops.target(), 256, seed=1).batch(14)["items"])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6)))
def test_negatives_are_exactly_the_unseen_items(seen):
    drawn = UnseenItems(sparse.csr_array(seen)).draw(np.arange(len(seen)), 300, np.random.default_rng(0))
    for row, items in zip(seen, drawn, strict=True):
        assert set(items) == (set(np.flatnonzero(~row)) or set(range(len(row))))


def test_the_positive_comes_first_and_negatives_are_weighted_by_popularity():
    liked = shops.target().liked().toarray()
    batch = PairBatches(shops.target(), 256, negatives=3, weighted=True).batch(0)
    assert (liked[batch["user"][:, None], batch["items"]] == [1, 0, 0, 0]).all()
    popularity = liked.sum(axis=0)
    np.testing.assert_allclose(
        batch["weights"][:, 1:], popularity[batch["items"][:, 1:]] / popularity.mean(), rtol=1e-5
    )
    assert (batch["weights"][:, 0] == 1).all()


def test_the_source_runs_on_across_the_targets_epochs():
    both = DomainBatches(Batches({"row": np.arange(40)}, 4), Batches({"row": np.arange(8)}, 4))
    assert len(both) == 2
    assert {row for step in range(10) for row in both.batch(step)["source"]["row"]} == set(range(40))


def test_no_rows_is_refused():
    with pytest.raises(InputError, match="needs rows"):
        Batches({"row": np.arange(0)})
