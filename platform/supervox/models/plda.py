"""Two-covariance PLDA: a speaker's mean is drawn from N(mean, between), and each session from N(that, within)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.linalg

from supervox.arrays import Array
from supervox.models.scatter import Scatter, smoothed


@dataclass(frozen=True, eq=False)
class Plda:
    mean: Array
    between: Array
    within: Array

    @classmethod
    def fit(cls, scatter: Scatter, passes: int, smoothing: float) -> Self:
        """Train by EM, and smooth both covariances, since a few hundred speakers span only some directions."""
        means, counts = scatter.sums / scatter.counts[:, None], scatter.counts[:, None]
        start, within_sum = smoothed(scatter.total, 1e-6) / 2, scatter.within_sum
        plda = cls(means.mean(0), start, start)
        for _ in range(passes):
            spread, axes = plda._diagonal
            observed, back = (means - plda.mean) @ axes, np.linalg.inv(axes)
            variances = spread / (1 + counts * spread)
            expected = counts * variances * observed
            rest = observed - expected
            between = (expected.T @ expected + np.diag(variances.sum(0))) / len(counts)
            within = (counts * rest).T @ rest + np.diag((counts * variances).sum(0))
            within = (within_sum + back.T @ within @ back) / counts.sum()
            plda = cls(plda.mean, back.T @ between @ back, smoothed(within, 1e-9))
        return cls(plda.mean, smoothed(plda.between, smoothing), smoothed(plda.within, smoothing))

    def adapted(self, domain: Scatter, within_share: float) -> Self:
        """Adapt to an unlabelled domain: take its mean, and share out whatever variance it has beyond the model's."""
        shift = domain.mean - self.mean
        variances, axes = scipy.linalg.eigh(domain.total + np.outer(shift, shift), self.between + self.within)
        back = np.linalg.inv(axes)
        excess = back.T * np.maximum(variances - 1, 0) @ back
        return type(self)(domain.mean, self.between + (1 - within_share) * excess, self.within + within_share * excess)

    def coordinates(self, vectors: Array) -> Array:
        """Put (vectors, dimensions) on the axes where `within` is the identity and `between` is diagonal."""
        return np.asarray((vectors - self.mean.astype(np.float32)) @ self._diagonal[1].astype(np.float32))

    def linear_terms(self, means: Array, sessions: Array) -> tuple[Array, Array]:
        """Return weights (models, dimensions) and biases (models,), from the mean coordinates of so many sessions.

        A test at x has the log-likelihood ratio weight @ x + bias + curvatures(sessions) @ x ** 2.
        """
        counts, rows = np.unique(sessions, return_inverse=True)
        spread, variances = self._diagonal[0], self._predictive(counts)
        expected = (counts[:, None] * (variances - 1)).astype(np.float32)[rows] * means
        weights = expected / variances.astype(np.float32)[rows]
        volumes = np.log((1 + spread) / variances).sum(1)
        return weights, ((volumes[rows] - np.vecdot(weights, expected)) / 2).astype(np.float32)

    def curvatures(self, sessions: Array) -> Array:
        return np.asarray((1 / (1 + self._diagonal[0]) - 1 / self._predictive(sessions)) / 2, np.float32)

    def _predictive(self, sessions: Array) -> Array:
        """Return the variances of a speaker's next session after so many, as (counts, dimensions)."""
        spread = self._diagonal[0]
        return np.asarray(1 + spread / (1 + sessions[:, None] * spread))

    @cached_property
    def _diagonal(self) -> tuple[Array, Array]:
        spread, axes = scipy.linalg.eigh(self.between, self.within)
        return np.maximum(spread, 0), axes
