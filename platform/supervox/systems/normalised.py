"""Cohort normalisation of any system's scores (Villalba et al. 2008, section 2.6).

Z-norm measures a score against the model's scores on a cohort of tests, and T-norm against the
test's scores under a cohort of models. S-norm averages the two, and ZT-norm is T-norm around Z-norm.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array, Rows
from supervox.scoring.cohort import highest, mean_and_deviation
from supervox.systems.interface import STRANGER, Pairs, System, UnusableRowsError
from supervox.systems.space import Space

_MIN_SPREAD = 1e-5  # of the scores' size; under it, the spread is rounding
_FLAT = "get one score from the whole cohort; enlarge it, or set norm.method=none"


@dataclass(frozen=True, eq=False)
class ZNorm:
    """What is known of a model before it meets a test."""

    inner: System
    cohort: Iterable[Rows]  # blocks of tests, as `inner` represents them
    speakers: Array  # of those tests
    top: int | None = None

    def terms(self, models: Rows) -> Rows:
        return _moments("z", self._scores(models), self.top)

    def _scores(self, models: Rows) -> Iterator[Array]:
        first = 0
        for scores in self.inner.score_cohort(models, _WithSpeakers(self.cohort, self.speakers)):
            yield _without_own(scores, models, self.speakers[first : (first := first + scores.shape[1])])


@dataclass(frozen=True, eq=False)
class _WithSpeakers:
    blocks: Iterable[Rows]
    speakers: Array

    def __iter__(self) -> Iterator[Rows]:
        first = 0
        for block in self.blocks:
            yield block | {"speaker": self.speakers[first : (first := first + len(next(iter(block.values()))))]}


@dataclass(frozen=True, eq=False)
class TNorm:
    """What is known of a test before it meets a model."""

    inner: System
    cohort: Iterable[Rows]  # blocks of models, as `inner` enrols them
    top: int | None = None

    def terms(self, tests: Rows) -> Rows:
        return _moments("t", self._scores(tests), self.top)

    def all_scores(self, tests: Rows) -> Rows:
        """For adaptive T-norm, where each model takes its own members."""
        scores = np.hstack(list(self._scores(tests)))
        # A member that a test leaves out stands in as one of the test's average.
        return {"t_score": np.where(scores > -np.inf, scores, mean_and_deviation([scores])[0][:, None])}

    def _scores(self, tests: Rows) -> Iterator[Array]:
        """Tests that carry `speaker` are of the background."""
        for models in self.cohort:
            if "speaker" in tests:
                yield _without_own(next(self.inner.score_cohort(models, [tests])), models, tests["speaker"]).T
            else:
                yield self.inner.score(models, tests).T


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Each model's nearest members of the T cohort, by the KL bound of equation 11."""

    space: Space  # without NAP or unit length, where squared distance is that bound
    cohort: Iterable[Rows]  # blocks of the members' `vector`
    top: int

    def terms(self, sessions: Rows) -> Rows:
        vectors = self.space.vectors(sessions)
        closeness = (
            vectors @ block["vector"].T - np.vecdot(block["vector"], block["vector"]) / 2 for block in self.cohort
        )
        return {"neighbour": np.sort(highest(closeness, self.top)[1])}


@dataclass(frozen=True, eq=False)
class Normalised:
    inner: System
    z: ZNorm | None = None
    t: TNorm | None = None
    neighbours: Neighbours | None = None

    def represent(self, sessions: Rows) -> Rows:
        return with_test_terms(self, leaf_of(self).represent(sessions))

    def enrol(self, sessions: Rows) -> Rows:
        models = self.inner.enrol(sessions)
        return (
            models
            | (self.z.terms(models) if self.z else {})
            | (self.neighbours.terms(sessions) if self.neighbours else {})
        )

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        return self._normalise(self.inner.score(models, tests, pairs), models, tests, pairs)

    def score_cohort(self, models: Rows, cohort: Iterable[Rows]) -> Iterator[Array]:
        for tests, scores in zip(cohort, self.inner.score_cohort(models, cohort), strict=True):
            yield self._normalise(scores, models, tests, None)

    def _normalise(self, scores: Array, models: Rows, tests: Rows, pairs: Pairs | None) -> Array:
        rows, columns = (np.s_[:, None], np.s_[:]) if pairs is None else pairs
        sides = []
        if self.z:
            sides.append((models["z_mean"][rows], models["z_deviation"][rows]))
        if self.neighbours:
            sides.append(_neighbour_moments(models["neighbour"], tests["t_score"], pairs))
        elif self.t:
            sides.append((tests["t_mean"][columns], tests["t_deviation"][columns]))
        return np.asarray(sum((scores - mean) / (len(sides) * deviation) for mean, deviation in sides), np.float32)


def leaf_of(system: System) -> System:
    return leaf_of(system.inner) if isinstance(system, Normalised) else system


def with_test_terms(system: System, tests: Rows) -> Rows:
    """Complete tests that the system's leaf has represented."""
    if not isinstance(system, Normalised):
        return tests
    tests = with_test_terms(system.inner, tests)
    if system.t is None:
        return tests
    return tests | (system.t.all_scores(tests) if system.neighbours else system.t.terms(tests))


def _without_own(scores: Array, models: Rows, speakers: Array) -> Array:
    """Mark where a cohort model meets its own speaker."""
    return np.where((models["speaker"][:, None] == speakers) & (speakers != STRANGER), -np.inf, scores)


def _moments(side: str, blocks: Iterable[Array], top: int | None) -> Rows:
    mean, deviation = mean_and_deviation(blocks, top)
    if (flat := _is_flat(mean, deviation)).any():
        raise UnusableRowsError(np.flatnonzero(flat), _FLAT)
    return {f"{side}_mean": mean.astype(np.float32), f"{side}_deviation": deviation.astype(np.float32)}


def _neighbour_moments(neighbours: Array, cohort_scores: Array, pairs: Pairs | None) -> tuple[Array, Array]:
    scores = cohort_scores.astype(np.float64)
    shares = np.zeros((len(neighbours), scores.shape[1]))
    np.put_along_axis(shares, neighbours, 1 / neighbours.shape[1], 1)
    if pairs is None:
        mean, square = shares @ scores.T, shares @ (scores**2).T
        rows = np.arange(len(neighbours))[:, None]
    else:
        rows, at = np.unique(pairs.models, return_inverse=True)
        mean, square = ((shares[rows] @ each.T)[at, pairs.tests] for each in (scores, scores**2))
        rows = pairs.models
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    if (flat := _is_flat(mean, deviation)).any():
        raise UnusableRowsError(np.unique(np.broadcast_to(rows, flat.shape)[flat]), _FLAT)
    return mean, deviation


def _is_flat(mean: Array, deviation: Array) -> Array:
    return np.asarray(~(deviation > _MIN_SPREAD * abs(mean)))
