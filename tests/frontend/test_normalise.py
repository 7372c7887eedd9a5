import numpy as np
import pytest
from scipy.stats import norm, rankdata

from supervox.frontend.normalise import normalise, warp


def plain_warp(frames, window):
    window = min(window, len(frames))
    warped = np.empty(frames.shape)
    for t in range(len(frames)):
        first = np.clip(t - window // 2, 0, len(frames) - window)
        warped[t] = rankdata(frames[first : first + window], axis=0)[t - first]
    return norm.ppf((warped - 0.5) / window)


@pytest.mark.parametrize(("count", "dimensions"), [(1, 47), (2, 1), (300, 47), (301, 48), (420, 60)])
@pytest.mark.parametrize("decimals", [0, 6], ids=["ties", "distinct"])
def test_warping_agrees_with_ranks(rng, count, dimensions, decimals):
    frames = rng.normal(size=(count, dimensions)).round(decimals).astype(np.float32)
    np.testing.assert_allclose(warp(frames, 301), plain_warp(frames, 301), atol=1e-6)


def test_warping_ignores_any_increasing_map(rng):
    frames = rng.integers(-200, 200, (700, 5)).astype(np.float32)
    np.testing.assert_array_equal(warp(frames, 301), warp(frames**3 + 7, 301))


@pytest.mark.parametrize("method", ["cms", "cmvn", "warp"])
def test_a_constant_becomes_zero(method):
    assert not normalise(np.full((400, 3), 7.3, np.float32), method, 301).any()


def test_means_and_variances(rng):
    frames = rng.normal(50, 4, (500, 3)).astype(np.float32)
    centred = frames - frames.astype(float).mean(0)
    np.testing.assert_array_equal(normalise(frames, "none", 301), frames)
    np.testing.assert_allclose(normalise(frames, "cms", 301), centred, atol=1e-5)
    np.testing.assert_allclose(normalise(frames, "cmvn", 301), centred / centred.std(0), atol=1e-5)


@pytest.mark.parametrize("count", [1, 20, 31, 500])
def test_sliding_cmvn_agrees_with_a_plain_window(rng, count):
    frames = np.c_[rng.normal(50, 3, (count, 4)), np.full(count, 7)].astype(np.float32)
    windows = (frames[max(0, min(t - 15, count - 31)) :][:31].astype(float) for t in range(count))
    expected = [(row - each.mean(0)) / np.maximum(each.std(0), 1e-4) for row, each in zip(frames, windows, strict=True)]
    np.testing.assert_allclose(normalise(frames, "sliding", 31), expected, atol=1e-5)
