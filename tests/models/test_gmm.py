import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from sklearn.mixture import GaussianMixture

from supervox.models.em import grow, maximise
from supervox.models.gmm import Gmm
from supervox.models.supervectors import supervectors


def draw(rng, components, dimensions, frames, spread=0.5):
    shape = components, dimensions
    gmm = Gmm(rng.dirichlet(np.full(components, 20)), rng.normal(0, spread, shape), rng.uniform(0.5, 1.5, shape))
    chosen = rng.choice(components, frames, p=gmm.weights)
    return gmm, rng.normal(gmm.means[chosen], np.sqrt(gmm.variances[chosen])).astype(np.float32)


def log_joint(gmm, frames):
    distances = np.stack([((frames - m) ** 2 / v).sum(1) for m, v in zip(gmm.means, gmm.variances, strict=True)], 1)
    return np.log(gmm.weights) - (distances + np.log(2 * np.pi * gmm.variances).sum(1)) / 2


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    "shape", [(1, 1, 5), (3, 2, 193), (64, 47, 7000), (65, 48, 500), (200, 3, 400), (512, 60, 300)]
)
def test_e_step_agrees_with_float64(rng, shape):
    gmm, frames = draw(rng, *shape)
    joint = log_joint(gmm, frames)
    posteriors, centred = softmax(joint, 1), frames.astype(float) - gmm.centre
    moments = gmm.moments(frames)
    assert relative_error(moments.count, posteriors.sum(0)) < 2e-4  # posteriors under 1e-5 are dropped
    assert relative_error(moments.first, posteriors.T @ centred) < 2e-4
    assert relative_error(moments.second, posteriors.T @ centred**2) < 2e-4
    assert moments.log_likelihood / len(frames) == pytest.approx(logsumexp(joint, 1).mean(), abs=3e-4)

    count, about_means = gmm.statistics(frames)
    assert count.sum() == pytest.approx(len(frames), rel=1e-5)
    assert relative_error(about_means, posteriors.T @ frames - posteriors.sum(0)[:, None] * gmm.means) < 3e-4


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_step_agrees_with_scikit_learn(rng):
    gmm, frames = draw(rng, 32, 47, 20_000)
    start = {"weights_init": gmm.weights, "means_init": gmm.means, "precisions_init": 1 / gmm.variances}
    peer = GaussianMixture(32, covariance_type="diag", max_iter=1, reg_covar=0, init_params="random", **start)
    peer.fit(frames.astype(float))
    updated, report = maximise(gmm, gmm.moments(frames[:777]) + gmm.moments(frames[777:]), 0.01, rng)
    np.testing.assert_allclose(updated.weights, peer.weights_, rtol=1e-4)
    np.testing.assert_allclose(updated.means, peer.means_, atol=1e-4)
    np.testing.assert_allclose(updated.variances, peer.covariances_, rtol=1e-4)
    assert report.log_likelihood == pytest.approx(peer.lower_bound_, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_likelihood_rises_to_that_of_the_true_mixture(seed):
    rng = np.random.default_rng(seed)
    truth, frames = draw(rng, 6, 5, 5000, spread=1)
    gmm, _ = grow(frames, 11, 0.01, rng)
    likelihoods = []
    for _ in range(25):
        gmm, report = maximise(gmm, gmm.moments(frames), 0.01, rng)
        likelihoods.append(report.log_likelihood)
    assert len(gmm.weights) == 11
    assert (np.diff(likelihoods) > 0).all()
    assert likelihoods[-1] > logsumexp(log_joint(truth, frames), 1).mean() - 0.02


def test_an_offset_costs_no_precision(rng):
    gmm, frames = draw(rng, 8, 4, 2000)
    frames = frames.round(2) + np.float32(9999)
    far = Gmm(gmm.weights, gmm.means + 9999, gmm.variances)
    assert relative_error(far.moments(frames).count, softmax(log_joint(far, frames), 1).sum(0)) < 1e-4


def test_variances_of_repeated_frames_are_floored(rng):
    frames = np.repeat(np.float32([[0, 5], [9999, 5]]), 500, axis=0)
    gmm, _ = grow(frames, 2, 0.01, rng)
    for _ in range(60):
        gmm, report = maximise(gmm, gmm.moments(frames), 0.01, rng)
    assert report.floored == 4
    np.testing.assert_allclose(gmm.variances[:, 0], 0.01 * 4999.5**2, rtol=1e-4)
    np.testing.assert_allclose(np.sort(gmm.means[:, 0]), [0, 9999], atol=0.1)


def test_empty_components_are_revived(rng):
    gmm, frames = draw(rng, 4, 3, 2000)
    gmm.means[1:] += 100
    gmm, report = maximise(gmm, gmm.moments(frames), 0.01, rng)
    assert report.revived == 3
    assert gmm.weights.sum() == pytest.approx(1)
    assert (gmm.moments(frames).count > 100).all()


def test_refuses_frames_that_do_not_fit(rng):
    gmm, frames = draw(rng, 4, 3, 10)
    with pytest.raises(ValueError, match="3 dimensions"):
        gmm.moments(frames[:, :2])
    frames[4, 1] = np.nan
    with pytest.raises(ValueError, match="finite"):
        gmm.moments(frames)


def test_supervectors_follow_the_papers_equations(rng):
    gmm, frames = draw(rng, 8, 5, 300)
    posteriors = softmax(log_joint(gmm, frames), 1)
    count = posteriors.sum(0)[:, None]
    alpha = count / (count + 16)
    adapted = alpha * (posteriors.T @ frames / count) + (1 - alpha) * gmm.means
    expected = np.sqrt(gmm.weights[:, None] / gmm.variances) * (adapted - gmm.means)
    found = supervectors(gmm, *(each[None] for each in gmm.statistics(frames)), relevance=16)
    np.testing.assert_allclose(found, expected.reshape(1, -1), atol=1e-5)
