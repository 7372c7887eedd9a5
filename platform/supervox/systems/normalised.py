"""Cohort normalisation of any system's scores (Villalba et al. 2008, section 2.6)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array, Rows
from supervox.scoring.cohort import mean_and_deviation
from supervox.systems.interface import Pairs, System, UnusableModelsError

_LEAST_SPREAD = 1e-5  # of the scores' size; under it, the spread is rounding


@dataclass(frozen=True, eq=False)
class Normalised:
    """Z-norm: each model's scores are measured against those that it gives to a cohort of impostors."""

    inner: System
    z_cohort: Iterable[Rows]  # blocks of tests, as `inner` represents them

    def represent(self, statistics: Rows) -> Rows:
        return self.inner.represent(statistics)

    def enrol(self, statistics: Rows) -> Rows:
        models = self.inner.enrol(statistics)
        return models | self.impostor_moments(models)

    def impostor_moments(self, models: Rows) -> Rows:
        mean, deviation = mean_and_deviation(self.inner.score_cohort(models, self.z_cohort))
        if (flat := ~(deviation > _LEAST_SPREAD * abs(mean))).any():
            reason = "give one score to the whole Z cohort; enlarge it, or set norm.method=none"
            raise UnusableModelsError(np.flatnonzero(flat), reason)
        return {"z_mean": mean.astype(np.float32), "z_deviation": deviation.astype(np.float32)}

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        return _standardise(self.inner.score(models, tests, pairs), models, pairs)

    def score_cohort(self, models: Rows, cohort: Iterable[Rows]) -> Iterator[Array]:
        return (_standardise(scores, models) for scores in self.inner.score_cohort(models, cohort))


def _standardise(scores: Array, models: Rows, pairs: Pairs | None = None) -> Array:
    rows = np.s_[:, None] if pairs is None else pairs.models
    return np.asarray((scores - models["z_mean"][rows]) / models["z_deviation"][rows])
