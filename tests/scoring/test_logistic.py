import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from supervox.scoring.logistic import fit_log_ratio


@pytest.mark.parametrize("prior", [0.5, 0.09])
def test_agrees_with_scikit_learn_and_finds_the_true_ratio(rng, prior):
    is_target = rng.random(60_000) < 0.2
    inputs = rng.normal(size=(60_000, 2)) + np.outer(is_target, [2, 1])
    weights, offset = fit_log_ratio(inputs, is_target, prior)
    shares = np.where(is_target, prior / is_target.mean(), (1 - prior) / (1 - is_target.mean()))
    peer = LogisticRegression(alpha=0, tol=1e-10).fit(inputs, is_target, shares)
    np.testing.assert_allclose(
        [*weights, offset], [*peer.coef_[0], peer.intercept_[0] - np.log(prior / (1 - prior))], atol=1e-3
    )
    np.testing.assert_allclose([*weights, offset], [2, 1, -2.5], atol=0.06)


def test_separable_repeated_and_constant_inputs_stay_finite(rng):
    is_target = np.arange(200) < 50
    scores = rng.normal(size=200) + 20 * is_target
    weights, offset = fit_log_ratio(np.c_[scores, scores, np.ones(200)], is_target, 0.5)
    assert weights[0] == pytest.approx(weights[1]) and weights[2] == 0
    ratios = 2 * weights[0] * scores + offset
    assert ((ratios > 0) == is_target).all() and abs(ratios).max() < 20
