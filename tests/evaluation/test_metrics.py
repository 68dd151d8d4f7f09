import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdar_tf.evaluation.metrics import CUTOFFS, ranking_metrics

quick = settings(derandomize=True, deadline=None, max_examples=60)
rankings = st.permutations(range(120)).map(lambda items: items[:100])
held_out_sets = st.sets(st.integers(0, 119), min_size=1, max_size=110)


def score(ranking, held_out):
    found = ranking_metrics(np.isin(ranking, list(held_out))[None], np.array([len(held_out)]))
    return {name: value[0] for name, value in found.items()}


def test_a_worked_example():
    found = score([7, 1, 9, *range(10, 107)], {1, 9, 200})
    assert found["precision@2"] == 1 / 2
    assert found["recall@2"] == 1 / 3
    assert found["f1@2"] == 2 / 5
    assert found["ndcg@5"] == pytest.approx((0.63093 + 0.5) / (1 + 0.63093 + 0.5), abs=1e-5)


@quick
@given(rankings, held_out_sets)
def test_metrics_match_their_definitions(ranking, held_out):
    found = score(ranking, held_out)
    for k in CUTOFFS:
        ranks = [rank for rank, item in enumerate(ranking[:k], 1) if item in held_out]
        precision, recall = len(ranks) / k, len(ranks) / len(held_out)
        ideal = sum(1 / np.log2(rank + 1) for rank in range(1, min(k, len(held_out)) + 1))
        assert found[f"precision@{k}"] == pytest.approx(precision)
        assert found[f"recall@{k}"] == pytest.approx(recall)
        assert found[f"f1@{k}"] == pytest.approx(2 * precision * recall / (precision + recall) if ranks else 0)
        assert found[f"ndcg@{k}"] == pytest.approx(sum(1 / np.log2(rank + 1) for rank in ranks) / ideal)


@quick
@given(rankings, held_out_sets)
def test_moving_hits_to_the_front_never_lowers_a_metric(ranking, held_out):
    before = score(ranking, held_out)
    after = score(sorted(ranking, key=lambda item: item not in held_out), held_out)
    assert all(0 <= before[name] <= after[name] + 1e-12 <= 1 + 1e-9 for name in before)


@quick
@given(held_out_sets)
def test_a_perfect_list_has_an_ndcg_of_one(held_out):
    found = score([*held_out, *range(200, 300)][:100], held_out)
    assert [found[f"ndcg@{k}"] for k in CUTOFFS] == pytest.approx([1] * len(CUTOFFS))
