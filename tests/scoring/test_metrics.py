import numpy as np
import pytest
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

from supervox import SupervoxError
from supervox.scoring.assessment import ScoredTrials, assess, serial_total
from supervox.scoring.metrics import SRE08, DetectionCost, Roc


def assessed(scores, is_target, models, tests, groups, chunks=1):
    pieces = [
        ScoredTrials(*piece)
        for piece in zip(*(np.array_split(each, chunks) for each in (scores, is_target, models, tests)), strict=True)
    ]
    return assess(serial_total(lambda: pieces), groups, SRE08, calibrated=True)


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_llreval_and_with_every_threshold(seed):
    rng = np.random.default_rng(seed)
    targets, nontargets = (rng.normal(mean, 2, rng.integers(1, 900)).round(seed % 4) for mean in (2, -2))
    scores, group = np.r_[targets, nontargets], np.zeros(len(targets) + len(nontargets), int)
    figures = assessed(scores, np.arange(len(scores)) < len(targets), group, group, 1, chunks=1 + seed % 3).figures
    costs = [(targets < t).mean() + 9.9 * (nontargets >= t).mean() for t in np.r_[np.log(9.9), scores, np.inf]]
    assert (figures["act_dcf"], figures["min_dcf"]) == pytest.approx((costs[0], min(costs)))
    expected = tarnon_2_eer_cllr_mincllr(targets, nontargets)
    assert (figures["eer"], figures["cllr"], figures["min_cllr"]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("targets", "nontargets", "expected"),
    [
        ([2, 3], [0, 1], (0, 0, 0)),
        ([0, 1], [2, 3], (0.5, 1, 1)),
        ([1, 1], [1, 1, 1], (0.5, 1, 1)),
        ([1, 3], [0, 2], (0.25, 0.5, 0.5)),
    ],
)
def test_known_values(targets, nontargets, expected):
    hull = Roc.of(np.array(targets, float), [np.array(nontargets, float)]).hull()
    assert (hull.equal_error_rate(), hull.costs(SRE08).min(), hull.cllr()) == pytest.approx(expected)


@pytest.mark.parametrize(("targets", "nontargets"), [([], [1]), ([1], []), ([np.nan], [1]), ([1], [0, np.nan])])
def test_refuses_one_class_and_nan(targets, nontargets):
    with pytest.raises(ValueError, match=r"both|NaN"):
        Roc.of(np.array(targets, float), [np.array(nontargets, float)])


def test_costs():
    assert [
        DetectionCost.named(name).threshold for name in ("SRE08", "sre10", "voxceleb", "1,1,0.05")
    ] == pytest.approx(np.log([9.9, 999, 99, 19]))
    for text in ("sre99", "1,1", "1,1,1", "nan,1,0.5"):
        with pytest.raises(SupervoxError, match="Unknown cost"):
            DetectionCost.named(text)


def test_intervals_are_as_wide_as_the_spread_over_new_speakers(rng):
    models, tests = np.repeat(np.indices((40, 40)).reshape(2, -1), 10, axis=1)

    def new_speakers():
        ease, lamb, wolf = rng.normal(0, 0.7, (3, 40))
        return np.where(models == tests, 2 + ease[models], lamb[models] + wolf[tests] - 2) + rng.normal(
            size=len(models)
        )

    rates = [
        Roc.of(s[models == tests], [s[models != tests]]).hull().equal_error_rate()
        for s in (new_speakers() for _ in range(200))
    ]
    widths = [np.ptp(assessed(new_speakers(), models == tests, models, tests, 40).interval("eer")) for _ in range(8)]
    assert np.mean(widths) == pytest.approx(3.92 * np.std(rates), rel=0.25)


def test_many_curves_at_once_are_each_curve_alone(rng):
    counts = rng.poisson(0.7, (2, 500, 30))
    together = Roc.from_counts(np.arange(29), *counts).hull()
    alone = [Roc.from_counts(np.arange(29), *each).hull() for each in counts.swapaxes(0, 1)]
    np.testing.assert_allclose(together.equal_error_rate(), [each.equal_error_rate() for each in alone], atol=1e-9)
    np.testing.assert_allclose(together.cllr(), [each.cllr() for each in alone], atol=1e-9)
