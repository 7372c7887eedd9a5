"""Each normalisation against its formula on whole matrices, around the cosine of supervectors."""

import numpy as np
import pytest
from benchmarks.in_memory import InMemory

from supervox.arrays import Pairs, take
from supervox.errors import UnusableRowsError
from supervox.models.supervectors import statistics_of, supervectors
from supervox.scoring.normalisation import Cohort, cohort_moments

SETTINGS = {"ubm.components": 4, "ubm.passes": 1, "nap.rank": 0, "frontend.cepstra": 6, "norm.top": 9}


def standardise(scores, cohort, top=None):
    cohort = np.sort(cohort)[:, -top:] if top else cohort
    return (scores - np.nanmean(cohort, 1, keepdims=True)) / np.nanstd(cohort, 1, keepdims=True)


@pytest.mark.parametrize("method", ["z", "t", "zt", "s", "as", "at"])
def test_agrees_with_the_formula(rng, method):
    background, enrolled, tested = (
        [rng.normal(rng.normal(0, 0.5, 11), 1, (200, 11)).astype(np.float16) for _ in range(count)]
        for count in (30, 5, 8)
    )
    speakers = rng.integers(6, size=30)
    branch = InMemory("cosine", SETTINGS | {"norm.method": method}, background, speakers)
    ubm = branch.scorer.back_end.space.ubm
    plain = [supervectors(ubm, **statistics_of(ubm, frames), relevance=4) for frames in (background, enrolled, tested)]
    cohort, models, tests = (rows / np.linalg.norm(rows.astype(float), axis=1, keepdims=True) for rows in plain)

    raw, by_model, by_test = models @ tests.T, models @ cohort.T, cohort @ tests.T
    top = 9 if method == "as" else None
    z_normed, t_normed = standardise(raw, by_model, top), standardise(raw.T, by_test.T, top).T
    if method == "zt":
        between = np.where(np.equal.outer(speakers, speakers), np.nan, cohort @ cohort.T)
        expected = standardise(z_normed.T, standardise(by_test, between).T).T
    elif method == "at":
        nearest = np.argsort(((plain[1][:, None] - plain[0]) ** 2).sum(2))[:, :9]
        expected = (raw - by_test[nearest].mean(1)) / by_test[nearest].std(1)
    else:
        expected = {"z": z_normed, "t": t_normed}.get(method, (z_normed + t_normed) / 2)

    scorer, models, tests = branch.scorer, branch.models(enrolled), branch.tests(tested)
    pairs, blocks = Pairs(*rng.integers(5, size=(2, 9))), [take(tests, slice(3)), take(tests, slice(3, None))]
    np.testing.assert_allclose(scorer.compare(models, tests), expected, atol=1e-4)
    np.testing.assert_allclose(scorer.compare(models, tests, pairs), expected[pairs], atol=1e-4)
    held_out = scorer.compare_held_out(models, Cohort(blocks, np.arange(8)))
    np.testing.assert_allclose(np.hstack(list(held_out)), expected, atol=1e-4)


def test_a_cohort_without_spread_is_an_error():
    with pytest.raises(UnusableRowsError):
        cohort_moments([np.full((9, 7), 3.0)], None)
