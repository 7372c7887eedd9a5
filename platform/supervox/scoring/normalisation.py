"""Cohort normalisation of any back end's scores (Villalba et al. 2008, section 2.6).

Z-norm measures a score against the model's scores on a cohort of tests, and T-norm against the test's scores under a
cohort of models. S-norm averages the two, and ZT-norm is T-norm around Z-norm.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array, Pairs, Rows
from supervox.errors import UnusableRowsError
from supervox.scoring.cohort import highest, mean_and_deviation

type ScoreMoments = tuple[Array, Array]
"""The mean and the standard deviation of scores against a cohort."""

_MIN_SPREAD = 1e-5  # of the scores' size; under it, the spread is rounding
_FLAT = "get one score from the whole cohort; enlarge it, or set norm.method=none"


@dataclass(frozen=True, eq=False)
class Cohort:
    """Tests of the background. Iterating gives each block of them with its speakers' numbers, any number of times."""

    blocks: Iterable[Rows]
    speakers: Array

    def __iter__(self) -> Iterator[tuple[Rows, Array]]:
        first = 0
        for block in self.blocks:
            size = len(block["session"])
            yield block, self.speakers[first : first + size]
            first += size


def without_own_speaker(scores: Array, model_speakers: Array, test_speakers: Array) -> Array:
    """Put -inf where a background model meets its own speaker. Strangers have a negative number, and never do."""
    return np.where((model_speakers[:, None] == test_speakers) & (test_speakers >= 0), -np.inf, scores)


def cohort_moments(blocks: Iterable[Array], top: int | None) -> ScoreMoments:
    """Return each row's moments over blocks of (rows, cohort members), or over its `top` highest scores."""
    mean, deviation = mean_and_deviation(blocks, top)
    if (flat := _is_flat(mean, deviation)).any():
        raise UnusableRowsError(np.flatnonzero(flat), _FLAT)
    return mean, deviation


def filled(blocks: Iterable[Array]) -> Array:
    """Join blocks of (tests, cohort members). A member that a test leaves out stands in as one of its average."""
    scores = np.hstack(list(blocks))
    mean, _ = mean_and_deviation([scores])
    return np.where(scores > -np.inf, scores, mean[:, None])


def nearest_members(supervectors: Array, cohort: Iterable[Array], top: int) -> Array:
    """Return each model's `top` nearest members by the KL bound of equation 11, which is their squared distance."""
    closeness = (supervectors @ members.T - np.vecdot(members, members) / 2 for members in cohort)
    return np.sort(highest(closeness, top)[1])


def neighbour_moments(neighbours: Array, cohort_scores: Array, pairs: Pairs | None) -> ScoreMoments:
    """For adaptive T-norm, return each trial's moments over the members that are nearest to its model."""
    scores = cohort_scores.astype(np.float64)
    shares = np.zeros((len(neighbours), scores.shape[1]))
    np.put_along_axis(shares, neighbours, 1 / neighbours.shape[1], 1)
    if pairs is None:
        models = np.arange(len(neighbours))[:, None]
        mean, square = (shares @ values.T for values in (scores, scores**2))
    else:
        models = pairs.models
        wanted, rows = np.unique(models, return_inverse=True)
        mean, square = ((shares[wanted] @ values.T)[rows, pairs.tests] for values in (scores, scores**2))
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    if (flat := _is_flat(mean, deviation)).any():
        raise UnusableRowsError(np.unique(np.broadcast_to(models, flat.shape)[flat]), _FLAT)
    return mean, deviation


def standardise(scores: Array, moments: list[ScoreMoments]) -> Array:
    """Average the scores' distances from each mean, in deviations."""
    return np.asarray(sum((scores - mean) / (len(moments) * deviation) for mean, deviation in moments), np.float32)


def _is_flat(mean: Array, deviation: Array) -> Array:
    return np.asarray(~(deviation > _MIN_SPREAD * abs(mean)))
