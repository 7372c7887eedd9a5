import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal

from supervox.models.factors import Factors, about_speaker
from supervox.models.gmm import Gmm

COMPONENTS, DIMENSIONS, RANK = 19, 3, 4


@pytest.fixture
def truth(rng):
    shape = COMPONENTS, DIMENSIONS
    ubm = Gmm(np.full(COMPONENTS, 1 / COMPONENTS), rng.normal(size=shape), rng.uniform(0.5, 4, shape))
    return Factors(ubm, rng.normal(0, 0.3, (*shape, RANK)).astype(np.float32))


def draw(model, sessions, rng, offsets=0):
    """Statistics that the model itself would give, about any further `offsets` in standard deviations."""
    count = rng.uniform(1, 30, (sessions, COMPONENTS))
    means = np.einsum("cdr,sr->scd", model.loadings, rng.normal(size=(sessions, RANK))) + offsets
    whitened = count[..., None] * means + np.sqrt(count)[..., None] * rng.normal(size=means.shape)
    return count.astype(np.float32), (whitened * np.sqrt(model.ubm.variances)).astype(np.float32)


def plain_posteriors(model, count, centred):
    matrix = (model.loadings * np.sqrt(model.ubm.variances)[..., None]).reshape(-1, RANK)
    precisions = 1 / model.ubm.variances.ravel()
    for counts, sums in zip(count.astype(float), centred.astype(float), strict=True):
        covariance = np.linalg.inv(np.eye(RANK) + matrix.T * (counts.repeat(DIMENSIONS) * precisions) @ matrix)
        yield covariance @ matrix.T @ (precisions * sums.ravel()), covariance


def test_ivectors_and_an_em_pass_agree_with_the_plain_formulas(truth, rng, device):
    count, centred = draw(truth, 30, rng)
    means, covariances = map(np.array, zip(*plain_posteriors(truth, count, centred), strict=True))
    np.testing.assert_allclose(truth.means(count, centred), means, atol=1e-5)

    seconds, whitened = covariances + means[:, :, None] * means[:, None], centred / np.sqrt(truth.ubm.variances)
    expected = np.einsum("scd,sr->cdr", whitened, means) @ np.linalg.inv(np.einsum("sc,sab->cab", count, seconds))
    moments = truth.moments(count[:7], centred[:7]) + truth.moments(count[7:], centred[7:])
    np.testing.assert_allclose(
        truth.maximise(moments).loadings, expected @ np.linalg.cholesky(seconds.mean(0)), atol=1e-5
    )

    matrix, ratio = truth.loadings.reshape(-1, RANK).astype(float), 0
    for counts, sums in zip(count.repeat(DIMENSIONS, 1).astype(float), whitened.reshape(30, -1), strict=True):
        noise = np.diag(1 / counts)
        ratio += multivariate_normal.logpdf(sums / counts, cov=noise + matrix @ matrix.T)
        ratio -= multivariate_normal.logpdf(sums / counts, cov=noise)
    assert moments.log_ratio == pytest.approx(ratio, rel=1e-5)


def test_em_climbs_to_the_true_subspace_and_ignores_a_component_without_frames(truth, rng):
    count, centred = draw(truth, 500, rng)
    count[:, -1] = centred[:, -1] = 0
    model, ratios = Factors.start(truth.ubm, RANK, 0), []
    for _ in range(6):
        ratios.append((moments := model.moments(count, centred)).log_ratio)
        model = model.maximise(moments)
    assert (np.diff(ratios) > -1e-5 * ratios[-1]).all() and not model.loadings[-1].any()
    assert subspace_angles(*(each.loadings[:-1].reshape(-1, RANK) for each in (model, truth))).max() < 0.1


def test_compensation_is_the_joint_estimate_of_speaker_and_session(truth, rng, device):
    count, centred = draw(truth, 1, rng, rng.normal(0, 0.5, (COMPONENTS, DIMENSIONS)))
    deviations, counts = np.sqrt(truth.ubm.variances).ravel(), count[0].repeat(DIMENSIONS)
    both = np.hstack([truth.loadings.reshape(-1, RANK), np.eye(len(counts)) / np.sqrt(4)])
    joint = np.linalg.solve(np.eye(both.shape[1]) + both.T * counts @ both, both.T @ (centred.ravel() / deviations))
    offsets = truth.compensate(count, centred, 4).ravel() / (counts + 4) / deviations
    np.testing.assert_allclose(offsets, joint[RANK:] / np.sqrt(4), atol=1e-5)


def test_statistics_about_each_speaker_show_the_session_subspace_alone(truth, rng):
    speakers = (draw(truth, 8, rng, rng.normal(0, 1, (COMPONENTS, DIMENSIONS))) for _ in range(60))
    count, centred = map(np.concatenate, zip(*((n, about_speaker(n, f, 1)) for n, f in speakers), strict=True))
    model = Factors.start(truth.ubm, RANK, 0)
    for _ in range(6):
        model = model.maximise(model.moments(count, centred))
    assert subspace_angles(*(each.loadings.reshape(-1, RANK) for each in (model, truth))).max() < 0.12
