import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from supervox.frontend.vad import SpeechSettings, detect_speech, drop_isolated, valley


def detect(*stretches):
    return detect_speech(np.concatenate(stretches), SpeechSettings())


@pytest.mark.parametrize("seed", range(5))
def test_valley_is_that_of_scikit_learns_fit(seed):
    rng = np.random.default_rng(seed)
    levels = np.r_[rng.normal(40, 3, rng.integers(500, 3000)), rng.normal(68, 7, 2000)]
    grid = np.linspace(40, 68, 500)
    fit = GaussianMixture(2, tol=1e-8, random_state=0).fit(levels[:, None])
    assert valley(levels) == pytest.approx(grid[fit.score_samples(grid[:, None]).argmin()], abs=0.3)


def test_parts_speech_from_noise(rng):
    speech = detect(rng.normal(50, 1, 400), rng.normal(68, 2, 600))
    assert not speech[:400].any() and speech[400:].all()


def test_nothing_passes_30_db_under_the_peak(rng):
    speech = detect(rng.normal(0, 1, 300), np.full(100, 59.0), np.full(100, 61.0), np.linspace(70, 90, 500))
    assert not speech[:400].any() and speech[400:].all()


def test_the_top_30_percent_pass_when_a_bang_hides_the_speech():
    speech = detect(np.linspace(30, 60, 990), np.full(10, 120.0))
    assert speech.sum() == 300 and speech[700:].all()


def test_digital_silence_does_not_move_the_threshold(rng):
    levels = np.r_[rng.normal(50, 1, 400), rng.normal(68, 2, 600)]
    np.testing.assert_array_equal(detect(np.full(5000, -69.2), levels)[5000:], detect(levels))


def test_median_filter_discards_but_never_adds(rng):
    speech = rng.random(500) < 0.55
    majority = np.array([speech[max(0, t - 5) : t + 6].sum() > 5 for t in range(500)])
    np.testing.assert_array_equal(drop_isolated(speech, 11), speech & majority)
    assert not drop_isolated(np.ones(3, bool), 11).any()
