import numpy as np
import pytest
import sklearn.linear_model

from supervox.models import lasso as module
from supervox.models._lasso import _search
from supervox.models.lasso import Lasso
from supervox.models.supervectors import unit_length


def problem(rng, groups, dimensions, signals=4):
    """Groups of one to four similar atoms, and signals near some of them."""
    sizes = rng.integers(1, 5, groups)
    centres = rng.normal(size=(groups, dimensions))
    atoms = unit_length(np.repeat(centres, sizes, 0) + rng.normal(0.1, 1, (sizes.sum(), dimensions)))
    near = unit_length(centres[rng.integers(groups, size=signals)] + rng.normal(0.1, 1, (signals, dimensions)))
    return atoms.astype(np.float32), near.astype(np.float32), np.cumulative_sum(sizes, include_initial=True)


def worst_violation(lasso, atoms, signals, starts, codes, allowed=True):
    """Of the KKT conditions, in float64 and from the vectors themselves."""
    pulls, worst = np.where(allowed, (signals - codes @ atoms.astype(float)) @ atoms.T, 0), 0
    units = lasso.units(starts)[1:-1]
    for pull, code in zip(pulls, codes, strict=True):
        for slope, x in zip(np.split(pull, units), np.split(code, units), strict=True):
            bar = lasso.penalty * np.sqrt(len(x))
            miss = np.linalg.norm(slope - bar * x / np.linalg.norm(x)) if x.any() else np.linalg.norm(slope) - bar
            worst = max(worst, miss)
    return worst


@pytest.mark.parametrize(("groups", "dimensions", "penalty"), [(1, 9, 0.01), (60, 400, 0.03), (150, 900, 0.005)])
def test_agrees_with_scikit_learn(rng, groups, dimensions, penalty):
    atoms, signals, starts = problem(rng, groups, dimensions)
    peer = sklearn.linear_model.Lasso(penalty / dimensions, fit_intercept=False, tol=1e-12, max_iter=10**5)
    expected = peer.fit(atoms.T.astype(float), signals.T.astype(float)).coef_.reshape(len(signals), -1)
    np.testing.assert_allclose(
        Lasso(penalty).solve(atoms @ atoms.T, signals @ atoms.T, starts).codes, expected, atol=2e-5
    )


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_codes_are_optimal_with_copies_barred_atoms_and_more_atoms_than_dimensions(monkeypatch, seed, grouped):
    monkeypatch.setattr(module, "_NEWCOMERS", 4)
    rng = np.random.default_rng(seed)
    atoms, signals, starts = problem(rng, rng.integers(1, 60), rng.choice([3, 20, 300]))
    copies, originals = rng.integers(len(atoms), size=(2, 6))
    atoms[copies] = unit_length(
        atoms[originals] + rng.choice([0, 1e-6, 1e-4], (6, 1)) * rng.normal(size=atoms[copies].shape)
    )
    allowed = np.repeat(rng.random((len(signals), len(starts) - 1)) < 0.8, np.diff(starts), 1)
    lasso, products = Lasso(rng.choice([0.01, 0.05, 0.3]), grouped), np.where(allowed, signals @ atoms.T, np.nan)
    for coded in (
        lasso.solve(atoms @ atoms.T, products, starts),
        lasso.solve(atoms @ atoms.T, products, starts, rng.normal(0, 0.1, products.shape)),
        lasso.solve_by_screening(atoms, signals, products, starts),
    ):
        assert not coded.codes[~allowed].any()
        assert worst_violation(lasso, atoms, signals, starts, coded.codes, allowed) < 3 * lasso.slack
        np.testing.assert_allclose(
            coded.pulls[allowed], ((signals - coded.codes @ atoms) @ atoms.T)[allowed], atol=1e-5
        )


@pytest.mark.parametrize("seed", range(20))
def test_the_search_alone_reaches_the_optimum_from_anywhere(seed):
    rng, lasso = np.random.default_rng(seed), Lasso(0.01)
    atoms, [signal], starts = problem(rng, 15, rng.choice([5, 25, 100]), 1)
    code = rng.normal(size=len(atoms)) * (rng.random(len(atoms)) < rng.choice([0, 0.5]))
    assert _search(atoms @ atoms.T, (atoms @ signal).astype(float), code, lasso.penalty, lasso.slack)
    assert worst_violation(lasso, atoms, signal[None], starts, code[None]) < 2 * lasso.slack


def test_a_group_penalty_uses_whole_groups(rng):
    atoms, signals, starts = problem(rng, 40, 200)
    codes = Lasso(0.1, grouped=True).solve(atoms @ atoms.T, signals @ atoms.T, starts).codes
    used = np.add.reduceat(codes != 0, starts[:-1], 1)
    assert ((used == 0) | (used == np.diff(starts))).all() and 0 < (used > 0).mean() < 0.5
