import numpy as np
import pytest

from supervox.models.lasso import Lasso
from supervox.models.sparse import Dictionary, choose_atoms
from supervox.models.supervectors import unit_length


def voices(rng, speakers, each):
    """The same speakers on every call."""
    centres = np.random.default_rng(1).normal(size=(speakers, 300))
    return unit_length((np.repeat(centres, each, 0) + rng.normal(size=(speakers * each, 300))).astype(np.float32))


def dictionary(atoms, each, lasso=Lasso(0.02), whole=True):  # noqa: B008
    return Dictionary(atoms, np.arange(0, len(atoms) + 1, each), lasso, atoms @ atoms.T if whole else None)


@pytest.mark.parametrize("whole", [True, False])
def test_follows_the_papers_equations(rng, whole):
    atoms, probes = voices(rng, 12, 3), voices(rng, 12, 1)
    built = dictionary(atoms, 3, whole=whole)
    verdict, codes = built.classify(probes, enrolled=8), built.code(probes).codes.reshape(12, 12, 3)
    explained = np.einsum("pka,kad->pkd", codes, atoms.reshape(12, 3, -1))
    residuals = np.linalg.norm(probes[:, None] - explained[:, :8], axis=2)
    assert (verdict.evidence.argmax(1) == residuals.argmin(1)).all()
    assert verdict.evidence.argmax(1)[:8].tolist() == list(range(8))
    used = codes[:, :8].any(2)
    np.testing.assert_allclose(
        (verdict.evidence * abs(verdict.evidence))[used], 0.02**2 + 1 - residuals[used] ** 2, atol=1e-5
    )
    norms = abs(codes).sum(2)  # K is 8; the four background speakers count only in the total
    np.testing.assert_allclose(verdict.concentration, (8 * norms[:, :8].max(1) / norms.sum(1) - 1) / 7, atol=1e-6)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("whole", [True, False])
def test_a_speaker_enrolled_twice_ties_and_changes_nobody_else(rng, grouped, whole):
    atoms, probes, lasso = voices(rng, 6, 3), voices(rng, 6, 1), Lasso(0.02, grouped)
    once = dictionary(atoms, 3, lasso, whole).classify(probes, 6)
    twice = dictionary(np.vstack([atoms, atoms[3:6] * np.float32(1 + 1e-7)]), 3, lasso, whole).classify(probes, 7)
    np.testing.assert_allclose(twice.evidence, once.evidence[:, [0, 1, 2, 3, 4, 5, 1]], atol=1e-4)
    np.testing.assert_allclose(6 * twice.concentration + 1, 7 / 6 * (5 * once.concentration + 1), atol=1e-3)


def test_a_zero_code_has_the_lowest_concentration_and_still_ranks(rng):
    verdict = dictionary(voices(rng, 5, 2), 2, Lasso(0.99)).classify(voices(rng, 5, 1), 5)
    assert verdict.concentration.tolist() == [-0.25] * 5
    assert verdict.evidence.argmax(1).tolist() == list(range(5))


def test_a_gallery_of_one_tells_its_speaker_from_others(rng):
    verdict = dictionary(voices(rng, 1, 4), 4).classify(voices(rng, 9, 1), 1)
    assert verdict.concentration[0] > 2 * verdict.concentration[1:].max() > 0


def test_chosen_atoms_are_typical_varied_and_unlike_the_background(rng):
    first, second, common, stray = unit_length(rng.normal(size=(4, 500)))
    candidates = unit_length(
        np.array([common] * 3 + [first] * 3 + [stray] + [second] * 2) + rng.normal(0, 0.01, (9, 500))
    )
    rivals = unit_length(np.vstack([common, rng.normal(size=(200, 500))]))
    assert np.digitize(choose_atoms(candidates, 2, rivals), [3, 6, 7]).tolist() == [1, 3]
    assert np.digitize(choose_atoms(candidates, 2, rivals[:0]), [3, 6, 7]).tolist() == [0, 1]
    assert choose_atoms(np.repeat(candidates[:1], 5, 0), 3, rivals).tolist() == [0]
