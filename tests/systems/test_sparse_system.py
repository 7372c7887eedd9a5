import numpy as np
import pytest

from supervox.arrays import ragged, take
from supervox.models.gmm import Gmm
from supervox.models.lasso import Lasso
from supervox.models.sparse import Dictionary
from supervox.systems.atoms import Atomiser, AtomSettings
from supervox.systems.encoder import Encoder
from supervox.systems.interface import Pairs
from supervox.systems.space import SupervectorSettings, SupervectorSpace
from supervox.systems.sparse import Sparse


def speakers(rng, numbers):
    frames = ragged(rng.normal(rng.normal(0, 0.3, 20), 1, (rng.integers(80, 600), 20)) for _ in numbers)
    return {"features": frames, "speaker": np.array(numbers)}


@pytest.fixture
def atomiser(rng):
    ubm = Gmm(np.full(4, 0.25), rng.normal(0, 0.5, (4, 20)), np.ones((4, 20)))
    return Atomiser(AtomSettings(seconds=1, most=4), SupervectorSpace(SupervectorSettings(), ubm), Encoder(ubm), 0.01)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(("known", "measure"), [(0, "residual"), (6, "residual"), (6, "share")])
def test_a_trial_is_coded_over_its_model_and_the_background_without_either_sides_speaker(
    rng, atomiser, grouped, known, measure
):
    background = take(atomiser.enrol(speakers(rng, range(6))), slice(known))
    system = Sparse(Lasso(0.05, grouped), atomiser, [background], measure)
    models = system.enrol(speakers(rng, [-1, 2, -1]))
    vectors = np.concatenate([*models["atoms"], *background["atoms"]])[::2] + rng.normal(0, 0.03, 80).astype(np.float32)
    tests = {"vector": vectors, "speaker": rng.integers(-1, 6, len(vectors))}

    def alone(row, column):
        others = ~np.isin(background["speaker"], [models["speaker"][row], tests["speaker"][column]])
        groups = [models["atoms"][row], *background["atoms"][others]]
        atoms, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
        return (
            Dictionary(atoms, starts, system.lasso, atoms @ atoms.T, measure)
            .classify(vectors[[column]], 1)
            .evidence.item()
        )

    expected, pairs = np.vectorize(alone)(*np.indices((3, len(vectors)))), Pairs(*rng.integers(3, size=(2, 7)))
    np.testing.assert_allclose(system.score(models, tests), expected, atol=1e-4)
    np.testing.assert_allclose(system.score(models, tests, pairs), expected[pairs], atol=1e-4)


def test_a_speakers_atoms_follow_from_their_own_speech(rng, atomiser):
    sessions = speakers(rng, [-1] * 9)
    atoms = atomiser.enrol(sessions)["atoms"]
    assert list(map(len, atoms)) == [min(4, round(len(frames) / 100)) for frames in sessions["features"]]
    np.testing.assert_array_equal(atomiser.enrol(take(sessions, [3]))["atoms"][0], atoms[3])
    np.testing.assert_allclose(np.linalg.norm(np.concatenate(atoms), axis=1), 1, atol=1e-6)
