import numpy as np
import pytest
from llreval.quick_eval import tarnon_2_eer

from supervox.scoring.metrics import SRE08, Hull


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_llreval_and_with_every_threshold(seed):
    rng = np.random.default_rng(seed)
    targets, nontargets = (rng.normal(mean, 1, rng.integers(1, 300)).round(seed % 4) for mean in (1.5, 0))
    hull = Hull.of(targets, nontargets)
    costs = [(targets < t).mean() + 9.9 * (nontargets >= t).mean() for t in np.r_[targets, nontargets, np.inf]]
    assert hull.minimum_cost(SRE08) == pytest.approx(min(costs))
    assert hull.equal_error_rate() == pytest.approx(tarnon_2_eer(targets, nontargets), abs=1e-6)


@pytest.mark.parametrize(
    ("targets", "nontargets", "eer", "cost"),
    [([2, 3], [0, 1], 0, 0), ([0, 1], [2, 3], 0.5, 1), ([1, 1], [1, 1, 1], 0.5, 1), ([1, 3], [0, 2], 0.25, 0.5)],
)
def test_known_values(targets, nontargets, eer, cost):
    hull = Hull.of(np.array(targets, float), np.array(nontargets, float))
    assert (hull.equal_error_rate(), hull.minimum_cost(SRE08)) == (eer, cost)


@pytest.mark.parametrize(("targets", "nontargets"), [([], [1]), ([1], []), ([np.nan], [1]), ([1], [0, np.nan])])
def test_refuses_one_class_and_nan(targets, nontargets):
    with pytest.raises(ValueError, match=r"both|NaN"):
        Hull.of(np.array(targets, float), np.array(nontargets, float))
