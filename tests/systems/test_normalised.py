"""Each normalisation against its formula on whole matrices, around a system of plain inner products."""

import numpy as np
import pytest

from supervox.arrays import take
from supervox.systems.interface import Pairs, UnusableRowsError
from supervox.systems.normalised import Neighbours, Normalised, TNorm, ZNorm


class Products:
    def represent(self, sessions):
        return sessions

    enrol = represent

    def vectors(self, sessions):
        return sessions["vector"]

    def score(self, models, tests, pairs=None):
        scores = models["vector"] @ tests["vector"].T
        return scores if pairs is None else scores[pairs]

    def score_cohort(self, models, cohort):
        return (self.score(models, tests) for tests in cohort)


def blocks(rows):
    return [take(rows, slice(at, at + 7)) for at in range(0, len(rows["vector"]), 7)]


def standardise(scores, cohort, top=None):
    cohort = np.sort(cohort)[:, -top:] if top else cohort
    return (scores - np.nanmean(cohort, 1, keepdims=True)) / np.nanstd(cohort, 1, keepdims=True)


@pytest.mark.parametrize("method", ["z", "t", "zt", "s", "as", "at"])
def test_agrees_with_the_formula(rng, method):
    inner = Products()
    models, tests = ({"vector": rng.normal(1, 1, (n, 12)), "speaker": np.full(n, -1)} for n in (5, 8))
    z_cohort, t_cohort = ({"vector": rng.normal(1, 1, (n, 12)), "speaker": rng.integers(6, size=n)} for n in (30, 25))
    raw, by_model, by_test = inner.score(models, tests), inner.score(models, z_cohort), inner.score(t_cohort, tests)
    top = 10 if method == "as" else None
    z, t = ZNorm(inner, blocks(z_cohort), z_cohort["speaker"], top), TNorm(inner, blocks(t_cohort), top)
    z_normed, t_normed = standardise(raw, by_model, top), standardise(raw.T, by_test.T, top).T
    if method == "zt":
        between = np.where(
            np.equal.outer(t_cohort["speaker"], z_cohort["speaker"]), np.nan, inner.score(t_cohort, z_cohort)
        )
        first = Normalised(inner, z)
        system = Normalised(first, t=TNorm(first, blocks(first.enrol(t_cohort))))
        expected = standardise(z_normed.T, standardise(by_test, between).T).T
    elif method == "at":
        nearest = np.argsort(((models["vector"][:, None] - t_cohort["vector"]) ** 2).sum(2))[:, :9]
        system = Normalised(inner, t=t, neighbours=Neighbours(inner, blocks(t_cohort), 9))
        expected = (raw - by_test[nearest].mean(1)) / by_test[nearest].std(1)
    else:
        system = Normalised(inner, z if method != "t" else None, t if method != "z" else None)
        expected = {"z": z_normed, "t": t_normed}.get(method, (z_normed + t_normed) / 2)

    enrolled, represented, pairs = system.enrol(models), system.represent(tests), Pairs(*rng.integers(5, size=(2, 9)))
    np.testing.assert_allclose(system.score(enrolled, represented), expected, atol=1e-5)
    np.testing.assert_allclose(system.score(enrolled, represented, pairs), expected[pairs], atol=1e-5)
    np.testing.assert_allclose(np.hstack(list(system.score_cohort(enrolled, blocks(represented)))), expected, atol=1e-5)


def test_a_cohort_without_spread_is_an_error():
    same = {"vector": np.ones((9, 3)), "speaker": np.arange(9)}
    with pytest.raises(UnusableRowsError):
        TNorm(Products(), blocks(same)).terms(same)
