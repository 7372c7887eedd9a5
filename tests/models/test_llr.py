import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

from supervox.models import llr
from supervox.models.gmm import Gmm


def log_joint(ubm, means, frames):
    distances = ((frames[:, None].astype(float) - means) ** 2 / ubm.variances).sum(2)
    return np.log(ubm.weights) - (distances + np.log(2 * np.pi * ubm.variances).sum(1)) / 2


def problem(rng, components, dimensions, models, frames):
    shape = components, dimensions
    ubm = Gmm(rng.dirichlet(np.full(components, 20)), rng.normal(30, 0.7, shape), rng.uniform(0.5, 1.5, shape))
    means = ubm.means + rng.normal(0, 0.15, (models, *shape))
    vectors = ((means - ubm.means) * np.sqrt(ubm.weights[:, None] / ubm.variances)).reshape(models, -1)
    return ubm, means, vectors, rng.normal(30, 1, (frames, dimensions)).astype(np.float16)


def ratios(ubm, vectors, frames, top):
    test = llr.TopGaussians(frames, *ubm.top_components(frames, top))
    return llr.likelihood_ratios(ubm, vectors, np.arange(len(vectors)), [test])[:, 0]


@pytest.mark.parametrize(
    ("components", "dimensions", "models", "frames", "top"),
    [(1, 1, 1, 1, 10), (64, 47, 17, 500, 10), (130, 60, 3, 200, 1), (8, 5, 300, 7, 3), (70, 3, 2, 9000, 40)],
)
def test_agrees_with_float64(rng, components, dimensions, models, frames, top):
    ubm, means, vectors, frames = problem(rng, components, dimensions, models, frames)
    best = np.argsort(-log_joint(ubm, ubm.means, frames))[:, :top]
    likelihoods = [
        logsumexp(np.take_along_axis(log_joint(ubm, each, frames), best, 1), 1).mean() for each in (ubm.means, *means)
    ]
    np.testing.assert_allclose(
        ratios(ubm, vectors, frames, top), np.subtract(likelihoods[1:], likelihoods[0]), atol=1e-5
    )


def test_all_components_give_scikit_learns_ratio(rng):
    ubm, means, vectors, frames = problem(rng, 20, 10, 2, 300)

    def likelihood(centres):
        peer = GaussianMixture(20, covariance_type="diag")
        peer.weights_, peer.means_, peer.precisions_cholesky_ = ubm.weights, centres, ubm.variances**-0.5
        return peer.score(frames.astype(float))

    np.testing.assert_allclose(
        ratios(ubm, vectors, frames, 20), [likelihood(m) - likelihood(ubm.means) for m in means], atol=1e-5
    )


def test_ties_and_far_frames_get_distinct_components_and_finite_scores(rng):
    ubm, _, vectors, frames = problem(rng, 30, 4, 2, 20)
    twins = Gmm(np.full(30, 1 / 30), np.repeat(ubm.means[:2], 15, 0), np.ones((30, 4)))
    frames[0] = 60_000
    assert all(len(set(row)) == 10 for row in twins.top_components(frames, 10)[0])
    assert np.isfinite(ratios(ubm, vectors, frames, 10)).all()
