import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from supervox.arrays import Pairs, ragged
from supervox.backends.plda import log_ratios, model_terms
from supervox.models.plda import Plda
from supervox.models.projection import Projection, ProjectionSettings
from supervox.models.scatter import Scatter
from supervox.spaces.space import EmbeddingSpace

SIZE = 5


@pytest.fixture
def truth(rng):
    between, within = (each @ each.T for each in rng.normal(size=(2, SIZE, 2 * SIZE)))
    return Plda(rng.normal(size=SIZE), between, within)


def draw(plda, counts, rng):
    speakers = np.repeat(np.arange(len(counts)), counts)
    means = rng.multivariate_normal(plda.mean, plda.between, len(counts))
    return means[speakers] + rng.multivariate_normal(np.zeros(SIZE), plda.within, len(speakers)), speakers


def log_density(plda, vectors):
    """Of one speaker's sessions together."""
    count = len(vectors)
    covariance = np.kron(np.ones((count, count)), plda.between) + np.kron(np.eye(count), plda.within)
    return multivariate_normal.logpdf(vectors.ravel(), np.tile(plda.mean, count), covariance)


def test_scores_are_the_joint_gaussians_ratio_for_any_number_of_sessions(truth, rng, device):
    vectors = draw(truth, [3, 4, 6], rng)[0].astype(np.float32)
    models, tests = [vectors[:1], vectors[3:6], vectors[7:12], vectors[1:2]], vectors[[2, 6, 12]]
    expected = np.array(
        [
            [
                log_density(truth, np.r_[model, test]) - log_density(truth, model) - log_density(truth, test)
                for test in tests[:, None]
            ]
            for model in models
        ]
    )
    sides = model_terms(truth, *EmbeddingSpace(SIZE).means(ragged(models))), truth.coordinates(tests)
    np.testing.assert_allclose(log_ratios(truth, *sides), expected, atol=1e-4)
    pairs = Pairs(np.array([2]), np.array([1]))
    np.testing.assert_allclose(log_ratios(truth, *sides, pairs), expected[pairs], atol=1e-4)


def test_em_climbs_to_the_true_covariances_from_unequal_speakers(truth, rng):
    vectors, speakers = draw(truth, rng.integers(1, 5, 6000), rng)
    order = rng.permutation(len(vectors))
    first, second = (Scatter.of(vectors[rows], speakers[rows]) for rows in np.array_split(order, 2))
    fitted = Plda.fit(first + second, 30, 0)
    for name in ("between", "within"):
        assert np.linalg.norm(getattr(fitted, name) - getattr(truth, name)) < 0.06 * np.linalg.norm(
            getattr(truth, name)
        )

    few = Scatter.of(vectors[speakers < 30], speakers[speakers < 30])
    models = [Plda.fit(few, passes, 0) for passes in (1, 2, 3, 10)]
    assert (np.diff([sum(log_density(each, vectors[speakers == n]) for n in range(30)) for each in models]) > 0).all()


def test_fewer_sessions_than_dimensions_still_give_finite_scores(rng):
    vectors = rng.normal(size=(6, 40)).astype(np.float32)
    plda = Plda.fit(Scatter.of(vectors, np.arange(6) // 2), 10, 0.1)
    assert np.isfinite(np.c_[*plda.linear_terms(plda.coordinates(vectors), np.ones(6, int))]).all()


def test_adaptation_shares_out_only_the_new_variance(truth, rng):
    vectors, _ = draw(truth, np.ones(100_000, int), rng)
    channel = np.eye(SIZE)[0] * 10
    adapted = truth.adapted(
        Scatter.of(vectors + rng.normal(size=(len(vectors), 1)) * channel, np.zeros(len(vectors))), 0.3
    )
    np.testing.assert_allclose(adapted.within - truth.within, 0.3 * np.outer(channel, channel), atol=0.7)
    np.testing.assert_allclose(adapted.between - truth.between, 0.7 * np.outer(channel, channel), atol=1.5)


@pytest.mark.parametrize("lda", [0, 2])
def test_projections(truth, rng, lda):
    vectors, speakers = draw(truth, rng.integers(2, 6, 200), rng)

    def projected(**settings):
        projection = Projection.fit(
            Scatter.of(vectors, speakers), ProjectionSettings(lda=lda, smoothing=1e-6, **settings)
        )
        return projection.matrix, Scatter.of(projection.apply(vectors), speakers)

    (matrix, plain), (_, white), (_, wccn) = projected(), projected(whiten=True), projected(whiten=True, wccn=True)
    for found in (matrix.T @ matrix, white.total, wccn.within):
        np.testing.assert_allclose(found, np.eye(lda or SIZE), atol=1e-4)
    assert abs(plain.mean).max() < 1e-5
    expected = LinearDiscriminantAnalysis().fit(vectors, speakers).scalings_[:, : lda or SIZE]
    assert subspace_angles(matrix, expected).max() < 1e-3
