import numpy as np
import pytest

from supervox.models.nap import Search, project_out


def search(vectors, speakers, rank):
    state = Search.start(speakers, rank, seed=0)
    while not state.settled:
        block = state.orthonormalise(state.weights.T @ vectors)
        state = state.extend(block, vectors @ block.T)
    return state.solution


def papers_matrix(vectors, speakers):
    groups = [vectors[speakers == speaker].astype(float) for speaker in np.unique(speakers)]
    return np.concatenate([np.sqrt(len(group)) * (group - group.mean(0)) for group in groups])


@pytest.mark.parametrize(
    ("sessions", "dimensions", "rank", "decay"),
    [
        (600, 3000, 64, 0),
        (600, 3000, 64, 0.5),
        (600, 3000, 1, 0),
        (600, 2000, 8, 1.5),
        (500, 40, 30, 0.5),
        (30, 500, 20, 0),
    ],
)
def test_keeps_the_exact_subspaces_energy(rng, sessions, dimensions, rank, decay):
    speakers = rng.integers(sessions // 5, size=sessions)
    nuisance = rng.normal(size=(sessions, dimensions)) * np.arange(1, dimensions + 1) ** -float(decay)
    vectors = (nuisance + 3 * nuisance.std() * rng.normal(size=(sessions, dimensions))[speakers]).astype(np.float32)
    matrix = papers_matrix(vectors, speakers)
    exact = np.linalg.svd(matrix, compute_uv=False)[:rank] ** 2

    directions, eigenvalues = search(vectors, speakers, rank)
    np.testing.assert_allclose(directions @ directions.T, np.eye(rank), atol=1e-5)
    assert ((matrix @ directions.T) ** 2).sum() >= 0.995 * exact.sum()
    np.testing.assert_allclose(eigenvalues, ((matrix @ directions.T) ** 2).sum(0), rtol=1e-3)
    assert abs(project_out(vectors, directions) @ directions.T).max() < 1e-4


def test_invents_no_direction_for_copied_sessions(rng):
    speakers = np.repeat(np.arange(10), 4)
    vectors = rng.normal(size=(10, 200)).astype(np.float32)[speakers]
    assert len(search(vectors, speakers, 5)[0]) == 0
    vectors[[0, 4]] += rng.normal(size=(2, 200))
    assert len(search(vectors, speakers, 5)[0]) == 2
