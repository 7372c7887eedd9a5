"""Centring, whitening, LDA and WCCN of embeddings, as one affine map."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
from pydantic import Field

from supervox.arrays import Array
from supervox.models.scatter import Scatter, smoothed
from supervox.settings import Settings


class ProjectionSettings(Settings):
    whiten: bool = False
    lda: int = Field(default=0, ge=0)
    wccn: bool = False
    smoothing: float = Field(default=0.01, ge=1e-6, le=100)

    @property
    def needs_speakers(self) -> bool:
        return self.wccn or self.lda > 0


@dataclass(frozen=True, eq=False)
class Projection:
    mean: Array
    matrix: Array  # (dimensions, outputs)

    @classmethod
    def fit(cls, scatter: Scatter, settings: ProjectionSettings) -> Self:
        """LDA chooses a subspace. Lengths within it are those of whitening, of WCCN or, with neither, of the input."""
        total, within = (smoothed(covariance, settings.smoothing) for covariance in (scatter.total, scatter.within))
        matrix = np.eye(len(total))
        if settings.lda:
            between = scatter.total - scatter.within_sum / scatter.counts.sum()
            matrix = np.linalg.qr(scipy.linalg.eigh(between, within)[1][:, ::-1][:, : settings.lda])[0]
        if settings.wccn or settings.whiten:
            values, axes = np.linalg.eigh(matrix.T @ (within if settings.wccn else total) @ matrix)
            matrix = matrix @ (axes / np.sqrt(values)) @ axes.T
        return cls(scatter.mean.astype(np.float32), matrix.astype(np.float32))

    def apply(self, vectors: Array) -> Array:
        return np.asarray((vectors - self.mean) @ self.matrix)
