import numpy as np
import pytest

from supervox.scoring import open_set


@pytest.mark.parametrize("seed", range(20))
def test_the_threshold_is_the_lowest_score_that_keeps_the_rate(seed):
    rng = np.random.default_rng(seed)
    speakers, scores, rate = rng.integers(30, size=200), rng.normal(size=200).round(1), rng.uniform(0.01, 0.99)

    def false_alarms(threshold):
        return np.mean([(scores[speakers == each] > threshold).mean() for each in set(speakers)])

    assert open_set.threshold_for(rate, scores, speakers) == min(each for each in scores if false_alarms(each) <= rate)


def test_rates_of_a_worked_example():
    known, is_right, unknown = np.array([9, 8, 7, 2.0]), np.array([True, False, True, True]), np.array([7.5, 3, 1, 0])
    curve = open_set.identification_curve(known, is_right, unknown)
    assert open_set.rates_at(curve, [0, 0.25, 0.49, 0.5, 1]).tolist() == [0.25, 0.5, 0.5, 0.75, 0.75]
    assert open_set.rate_at_equal_errors(known, is_right, unknown) == 0.5
    assert open_set.rank_rates(np.array([1, 3, 1, np.inf]), 3).tolist() == [0.5, 0.5, 0.75]
    assert [open_set.speakers_needed(rate) for rate in (0.05, 0.01, 0.25)] == [60, 300, 12]
