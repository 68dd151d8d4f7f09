import numpy as np
import pytest
import tensorflow as tf

from benchmarks.factors import factorise, interactions
from tdar_tf.layers.tfrs import load_tfrs
from tdar_tf.retrieval import index as index_module
from tdar_tf.retrieval.calibration import calibrate, measure_recall
from tdar_tf.retrieval.embedding import EmbeddingScorer
from tdar_tf.retrieval.index import ExactIndex, PartitionedIndex, build_index, load_index
from tdar_tf.retrieval.partition import partition
from tdar_tf.retrieval.recommender import Recommender
from tdar_tf.retrieval.scorer import Scorer
from tests.retrieval.shops import catalogue_of

RANDOM = np.random.default_rng(0)
ITEMS, QUERIES = (RANDOM.normal(size=(rows, 8)).astype(np.float32) for rows in (3000, 40))


def search(index, vectors, count):
    return [part.numpy() for part in index.search(tf.constant(vectors), tf.constant(count))]


@pytest.fixture(scope="module")
def partitioned():
    return PartitionedIndex(ITEMS, partition(ITEMS, seed=0), probes=5)


def test_exact_search_in_chunks_agrees_with_tfrs(monkeypatch):
    monkeypatch.setattr(index_module, "SCORES_PER_CHUNK", 7 * len(ITEMS))
    index = build_index(ITEMS)
    assert isinstance(index, ExactIndex)
    scores, items = load_tfrs().layers.factorized_top_k.BruteForce(k=10).index(ITEMS)(QUERIES)
    found = search(index, QUERIES, 10)
    np.testing.assert_array_equal(found[0], items)
    np.testing.assert_allclose(found[1], scores, rtol=1e-5)


@pytest.mark.parametrize("vectors", [ITEMS, np.zeros((500, 4), np.float32), np.ones((1, 4), np.float32)])
def test_every_item_is_in_exactly_one_block(vectors):
    blocks = partition(vectors, seed=0)
    assert sorted(blocks[blocks >= 0]) == list(range(len(vectors)))
    np.testing.assert_array_equal(PartitionedIndex(vectors, blocks).vectors(tf.range(len(vectors))), vectors)


def test_probing_gives_true_scores_of_distinct_items_whatever_the_batch(partitioned, monkeypatch):
    monkeypatch.setattr(index_module, "VECTORS_PER_CHUNK", 500)
    items, scores = search(partitioned, QUERIES, 32)
    for query, found, values in zip(QUERIES, items, scores, strict=True):
        real = found[found >= 0]
        assert len(set(real)) == len(real) > 10
        np.testing.assert_allclose(values[found >= 0], ITEMS[real] @ query, atol=1e-5)
        np.testing.assert_array_equal(search(partitioned, query[None], 32)[0][0], found)
    assert (items != search(ExactIndex(ITEMS), QUERIES, 32)[0]).any(), "expected an approximate search"


def test_asking_for_everything_finds_everything(partitioned):
    items, _ = search(partitioned, QUERIES[:2], len(ITEMS) + 5)
    np.testing.assert_array_equal(np.sort(items), [np.arange(len(ITEMS))] * 2)


def test_a_saved_index_searches_the_same(partitioned, tmp_path):
    partitioned.save(tmp_path / "index.npz")
    np.testing.assert_array_equal(
        search(load_index(tmp_path / "index.npz"), QUERIES, 9), search(partitioned, QUERIES, 9)
    )


def calibrated(users, items, seen):
    """The reported recall, the recall of all users by NumPy, and the share of blocks probed."""
    scorer = EmbeddingScorer(users, items).indexed()
    recommender = Recommender(scorer, catalogue_of(seen))
    calibrate(recommender, scorer.index)
    reported = measure_recall(recommender, scorer.index)
    found, _ = recommender.top_items(range(len(users)), 10)
    exact = np.argpartition(np.where(seen, np.inf, -users @ items.T), 10)[:, :10]
    recall = np.mean([np.isin(*pair) for pair in zip(exact, found, strict=True)])
    return reported, recall, scorer.index.probes.numpy() / scorer.index.block_count


def test_calibration_keeps_recall_while_skipping_most_of_a_long_tail():
    liked = interactions(users=1500, items=index_module.PARTITION_FROM, pairs=40_000)
    reported, recall, share = calibrated(*factorise(liked, 16), liked.astype(bool).toarray())
    assert min(reported, recall) >= 0.98
    assert reported == pytest.approx(recall, abs=0.01)
    assert share < 1 / index_module.PROBING_COST


def test_the_reported_recall_has_no_say_in_the_tuning(partitioned):
    class Unlucky:
        """Only the first sample that it is asked to search approximately gets the exact lists."""

        catalogue, lucky, scorer = catalogue_of(np.eye(20, dtype=bool)), None, Scorer(20)

        def top_items(self, users, k, only=None):
            exact = only is not None or index.probes.numpy() == index.block_count
            if not exact and self.lucky is None:
                self.lucky = set(users)
            return np.tile(np.arange(k) + (0 if exact or set(users) & self.lucky else k // 2), (len(users), 1)), None

    index, unlucky = PartitionedIndex(ITEMS, partitioned.items.numpy()), Unlucky()
    calibrate(unlucky, index)
    assert measure_recall(unlucky, index) == 0.5


def test_vectors_with_no_structure_stay_exact(monkeypatch):
    monkeypatch.setattr(index_module, "PARTITION_FROM", 1000)
    random = np.random.default_rng(0)
    users, items = random.normal(size=(50, 64)), random.normal(size=(2000, 64))
    assert calibrated(users, items, np.eye(50, 2000, dtype=bool))[:2] == (1, 1)


def test_an_exact_index_has_no_recall_to_report(tastes):
    assert measure_recall(tastes, tastes.scorer.index) is None
