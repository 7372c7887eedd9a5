import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from supervox.estimators import Calibrator, Nap, SparseClassifier, Svm, Ubm


def sessions(rng, speakers, each):
    """A voice shifts the frames a little, and one channel direction shifts them a lot."""
    voices, channel = np.random.default_rng(1).normal(0, 0.3, (100, 12)), np.ones(12)
    names = np.repeat(speakers, each)
    return [
        rng.normal(voices[name] + rng.normal() * channel, 1, (rng.integers(200, 300), 12)) for name in names
    ], names.astype(str)


def test_the_pieces_chain_in_scikit_learns_pipelines(rng):
    background, gallery, probes = (
        sessions(rng, range(30), 4),
        sessions(rng, range(90, 98), 2),
        sessions(rng, range(90, 98), 5),
    )
    space = clone(make_pipeline(Ubm(1, n_passes=2), Nap(1), Normalizer())).fit(*background)
    assert abs(space["nap"].components_ @ np.ones(12) / 12**0.5) > 0.99
    others, enrolled, tested = (space.transform(each[0]) for each in (background, gallery, probes))
    for classifier in (
        Svm(others / 2),
        SparseClassifier(0.1),
        SparseClassifier(0.1, grouped=True, background=others[:3]),
    ):
        assert clone(classifier).fit(enrolled, gallery[1]).score(tested, probes[1]) > 0.9
    sparse = SparseClassifier(0.1).fit(enrolled, gallery[1])
    assert np.median(sparse.concentration(tested)) > np.quantile(sparse.concentration(others), 0.8)


def test_the_ubm_improves_with_each_pass(rng):
    frames = rng.normal(rng.integers(4, size=(4000, 1)) * 5, 1, (4000, 3))
    ubm = Ubm(4).fit(frames)
    assert (np.diff(ubm.log_likelihoods_) > -1e-5).all() and ubm.score(frames) > Ubm(1).fit(frames).score(frames) + 1
    assert ubm.transform(np.split(frames, 2)).shape == (2, 12)


def test_the_calibrator_recovers_known_ratios(rng):
    is_target = rng.random(40_000) < 0.1
    ratios = rng.normal(np.where(is_target, 2, -2), 2)
    np.testing.assert_allclose(Calibrator().fit_transform(5 * ratios + 3, is_target), ratios, atol=0.3)


def test_misuse_is_an_error(rng):
    rows = rng.normal(size=(6, 5))
    with pytest.raises(NotFittedError):
        Nap().transform(rows)
    for misuse in (
        lambda: Ubm(64).fit([rows]),
        lambda: Nap(4).fit(rows, [0, 0, 1, 1, 2, 2]),
        lambda: Nap(1).fit(rows, [0, 0, 1, 1, 2, 2]).transform(rows[:, :4]),
        lambda: Svm(rows).fit(rows[:1], ["a"]),
        lambda: SparseClassifier().fit(rows * np.nan, range(6)),
        lambda: Calibrator().fit(rows, range(6)),
    ):
        with pytest.raises(ValueError):
            misuse()
