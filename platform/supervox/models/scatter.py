"""What LDA, WCCN and PLDA need to know of labelled vectors, as sums that add across blocks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse

from supervox.arrays import Array


@dataclass(frozen=True, eq=False)
class Scatter:
    speakers: Array  # (speakers,): their numbers
    counts: Array  # (speakers,)
    sums: Array  # (speakers, dimensions)
    squares: Array  # (dimensions, dimensions)

    @classmethod
    def of(cls, vectors: Array, speakers: Array) -> Self:
        wide = np.asarray(vectors, np.float64)
        return cls._merged(speakers, np.ones(len(wide)), wide, wide.T @ wide)

    def __add__(self, other: Self) -> Self:
        return self._merged(
            np.concatenate([self.speakers, other.speakers]),
            np.concatenate([self.counts, other.counts]),
            np.concatenate([self.sums, other.sums]),
            self.squares + other.squares,
        )

    @property
    def mean(self) -> Array:
        return np.asarray(self.sums.sum(0) / self.counts.sum())

    @property
    def total(self) -> Array:
        """Return the total covariance, of all vectors."""
        return np.asarray(self.squares / self.counts.sum() - np.outer(self.mean, self.mean))

    @property
    def within_sum(self) -> Array:
        """Return the within-class scatter, about each speaker's mean."""
        return np.asarray(self.squares - (self.sums.T / self.counts) @ self.sums)

    @property
    def within(self) -> Array:
        return np.asarray(self.within_sum / max(self.counts.sum() - len(self.counts), 1))

    @classmethod
    def _merged(cls, speakers: Array, counts: Array, sums: Array, squares: Array) -> Self:
        distinct, places = np.unique(speakers, return_inverse=True)
        members = scipy.sparse.csr_array((np.ones(len(places)), (places, np.arange(len(places)))))
        return cls(distinct, members @ counts, members @ sums, squares)


def smoothed(covariance: Array, share: float) -> Array:
    """Add a share of the mean variance in every direction, so that none that the data barely spans is trusted."""
    return np.asarray(covariance + share * covariance.trace() / len(covariance) * np.eye(len(covariance)))
