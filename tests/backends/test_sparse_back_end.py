import numpy as np
import pytest
from benchmarks.in_memory import InMemory

from supervox.arrays import Pairs
from supervox.models.sparse import Dictionary

SETTINGS = {
    "ubm.components": 4,
    "ubm.passes": 1,
    "frontend.cepstra": 21,
    "frontend.derivatives": 0,
    "sparse.penalty": 0.05,
    "sparse.atoms.seconds": 1,
    "sparse.atoms.most": 4,
}


def speech(rng, count):
    return [rng.normal(rng.normal(0, 0.3, 20), 1, (rng.integers(80, 600), 20)) for _ in range(count)]


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(("known", "measure"), [(0, "residual"), (6, "residual"), (6, "share")])
def test_a_trial_is_coded_over_its_model_and_the_background_without_either_sides_speaker(rng, grouped, known, measure):
    settings = {"sparse.grouped": grouped, "sparse.evidence": measure, "sparse.background.max_size": known}
    branch = InMemory("sparse-2011", SETTINGS | settings, speech(rng, 6), range(6))
    sparse, models = branch.scorer, branch.models(speech(rng, 3), [-1, 2, -1])
    background = sparse.background
    assert len(set(background.speakers)) == known
    vectors = np.concatenate([*models["atoms"], background.atoms])[::2] + rng.normal(0, 0.03, 80).astype(np.float32)
    speakers = rng.choice([-1, *range(1, 7)], len(vectors))

    def alone(row, column):
        others = set(background.speakers) - {models["speaker"][row], speakers[column]}
        groups = [models["atoms"][row], *(background.atoms[background.speakers == other] for other in others)]
        atoms, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
        dictionary = Dictionary(atoms, starts, sparse.lasso, atoms @ atoms.T, measure)
        return dictionary.classify(vectors[[column]], 1).evidence.item()

    expected, pairs = np.vectorize(alone)(*np.indices((3, len(vectors)))), Pairs(*rng.integers(3, size=(2, 7)))
    np.testing.assert_allclose(sparse.compare(models, {"vector": vectors}, None, speakers), expected, atol=1e-4)
    np.testing.assert_allclose(sparse.compare(models, {"vector": vectors}, pairs, speakers), expected[pairs], atol=1e-4)


def test_a_speakers_atoms_follow_from_their_own_speech(rng):
    branch, sessions = InMemory("sparse-2011", SETTINGS, speech(rng, 6), range(6)), speech(rng, 9)
    atoms = branch.models(sessions)["atoms"]
    assert list(map(len, atoms)) == [min(4, round(len(frames) / 100)) for frames in sessions]
    np.testing.assert_array_equal(branch.models(sessions[3:4])["atoms"][0], atoms[3])
    np.testing.assert_allclose(np.linalg.norm(np.concatenate(atoms), axis=1), 1, atol=1e-6)
