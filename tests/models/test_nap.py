import numpy as np
import pytest

from supervox.models.nap import PairRule, PairWeights, Search, project_out, search_whole

SPEAKER = [PairRule(same=["speaker"])]
RULES = {
    "across channels": [PairRule(same=["speaker"], different=["channel"])],
    "channel alone": [PairRule(different=["channel", "language"])],
    "indefinite": [PairRule(same=["speaker"]), PairRule(same=["channel"], different=["speaker"], weight=-1)],
    "language": [PairRule(different=["language"]), PairRule(same=["language"], different=["speaker"], weight=-1)],
}


@pytest.fixture(params=["wide", "narrow"])
def search(request):
    def solve(vectors, rules, columns, rank):
        pairs = PairWeights.of(rules, columns, len(vectors))
        state = Search.start(pairs, rank, 0) if request.param == "wide" else search_whole(vectors, pairs, rank, 0)
        while not state.finished:
            block = state.orthonormalise(image := state.weights.T @ vectors)
            state = state.extend(image, block, vectors @ block.T)
        assert state.settled
        return state.solution()

    return solve


def equation_8(vectors, rules, columns):
    weights = np.zeros((len(vectors),) * 2)
    for rule in rules:
        tests = [
            np.equal.outer(columns[name], columns[name]) == (name in rule.same) for name in rule.same + rule.different
        ]
        weights += rule.weight * np.all(tests, 0)
    return vectors.T.astype(float) @ (np.diag(weights.sum(1)) - weights) @ vectors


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
def test_keeps_the_exact_subspaces_energy(search, rng, sessions, dimensions, rank, decay):
    speakers = rng.integers(sessions // 5, size=sessions)
    nuisance = rng.normal(size=(sessions, dimensions)) * np.arange(1, dimensions + 1) ** -float(decay)
    vectors = (nuisance + 3 * nuisance.std() * rng.normal(size=(sessions, dimensions))[speakers]).astype(np.float32)
    groups = [vectors[speakers == speaker].astype(float) for speaker in np.unique(speakers)]
    papers_b = np.concatenate([np.sqrt(len(group)) * (group - group.mean(0)) for group in groups])
    exact = np.linalg.svd(papers_b, compute_uv=False)[:rank] ** 2

    directions, eigenvalues = search(vectors, SPEAKER, {"speaker": speakers}, rank)
    np.testing.assert_allclose(directions @ directions.T, np.eye(rank), atol=1e-5)
    assert ((papers_b @ directions.T) ** 2).sum() >= 0.995 * exact.sum()
    np.testing.assert_allclose(eigenvalues, ((papers_b @ directions.T) ** 2).sum(0), rtol=1e-3)
    assert abs(project_out(vectors, directions) @ directions.T).max() < 1e-4


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("rules", RULES.values(), ids=RULES)
def test_general_weights_agree_with_a_direct_solution(search, rules, seed):
    rng = np.random.default_rng(seed)
    columns = {
        name: rng.integers(count, size=500) for name, count in (("speaker", 40), ("channel", 25), ("language", 6))
    }
    effects = [
        scale * rng.normal(size=(40, 600))[values]
        for scale, values in zip((2, 0.7, 0.5), columns.values(), strict=True)
    ]
    vectors = (sum(effects) + rng.normal(size=(500, 600))).astype(np.float32)
    scatter = equation_8(vectors, rules, columns)
    exact = np.linalg.eigvalsh(scatter)[::-1]
    if rules is RULES["indefinite"]:
        assert -exact[-1] > exact[0]  # so singular values would mislead

    directions, eigenvalues = search(vectors, rules, columns, 4)
    assert np.trace(directions @ scatter @ directions.T) >= 0.995 * exact[:4].sum()
    np.testing.assert_allclose(eigenvalues, exact[:4], rtol=0.01)


def test_invents_no_direction(search, rng):
    columns = {"speaker": np.repeat(np.arange(10), 4)}
    vectors = rng.normal(size=(10, 200)).astype(np.float32)[columns["speaker"]]
    assert len(search(vectors, SPEAKER, columns, 5)[0]) == 0
    vectors[[0, 4]] += rng.normal(size=(2, 200))
    assert len(search(vectors, SPEAKER, columns, 5)[0]) == 2
    assert len(search(vectors, [PairRule(different=["speaker"], weight=-1)], columns, 5)[0]) == 0


@pytest.mark.parametrize("noise", [0, 1e-3, 0.1])
def test_finds_all_of_many_equal_eigenvalues(search, rng, noise):
    amounts, nuisance = (np.linalg.qr(rng.normal(size=(size, 40)))[0] for size in (100, 300))
    halves = 10 * amounts @ nuisance.T + rng.normal(0, noise, (100, 300))
    directions, _ = search(np.float32(np.r_[halves, -halves]), SPEAKER, {"speaker": np.tile(np.arange(100), 2)}, 40)
    assert ((halves @ directions.T) ** 2).sum() >= 0.995 * (np.linalg.svd(halves, compute_uv=False)[:40] ** 2).sum()
