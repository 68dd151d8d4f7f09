import numpy as np
import pytest
from scipy import stats

from tdar_tf.evaluation.statistics import estimate, holm, lead, mmd, quality


def test_one_seed_is_students_t_test():
    values = np.random.default_rng(0).normal(0.1, 1, 50)
    expected = stats.ttest_1samp(values, 0)
    assert estimate(values) == pytest.approx((values.mean(), *expected.confidence_interval(), expected.pvalue))


def test_repeating_one_result_adds_no_confidence():
    values = np.random.default_rng(0).normal(0.1, 1, 50)
    assert estimate([values] * 10) == pytest.approx(estimate(values))


@pytest.mark.parametrize("seed_spread", [0, 0.3])
def test_intervals_cover_the_truth_when_seeds_and_users_both_vary(seed_spread):
    rng = np.random.default_rng(0)
    tables = (
        rng.normal(0, 1, 200) + rng.normal(0, seed_spread, (5, 1)) + rng.normal(0, 1, (5, 200)) for _ in range(1000)
    )
    assert 0.92 < np.mean([not estimate(table).significant for table in tables]) < 0.98


def test_equal_models_and_a_single_user_prove_nothing():
    assert estimate(np.zeros((3, 20))).p_value == 1
    assert not estimate([0.7]).significant
    assert not lead([1, 1], [0, 0]).significant
    assert lead([1] * 8, [0] * 8).significant


@pytest.mark.parametrize("values", [[0.7], [1 / 3] * 2, [0, 0, 1], [1, 1, 0.9], [0] * 5, [1] * 5])
def test_a_metrics_interval_lies_within_0_and_1_and_is_never_a_point(values):
    found, gap = quality(values), lead(values, np.subtract(1, values))
    assert 0 <= found.low <= found.mean <= found.high <= 1
    assert found.low < found.high
    assert -1 <= gap.low <= gap.high <= 1


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.9]) == [1, 1]
    assert holm([]) == []


def test_mmd_grows_with_distance_and_ignores_scale():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(300, 8)), rng.normal(size=(200, 8))
    same, near, far = (mmd(source, target + shift) for shift in (0, 0.5, 2))
    assert same < 0.05 < near < far
    assert mmd(source * 100, (target + 0.5) * 100) == pytest.approx(near)
    assert mmd(np.zeros((5, 2)), np.zeros((4, 2))) == 0
