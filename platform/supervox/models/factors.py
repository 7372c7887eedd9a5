"""Factor analysis of Baum-Welch statistics: a session's means are the UBM's plus loadings @ w, with w ~ N(0, I).

Trained on statistics as they are, the loadings span the total variability and w is the i-vector (Dehak et al.
2011). Trained on statistics about each speaker's own means, they span the session variability of ISV
(Vogt and Sridharan 2008).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from supervox import devices
from supervox.arrays import Array
from supervox.devices import Tensor
from supervox.models._packed import gaussian_moments, pack, solve, unpack
from supervox.models.gmm import Gmm
from supervox.models.supervectors import map_offsets

_STEP = 16  # components whose whole matrices are held at once
_START = 0.1  # of a standard deviation, over all factors
_RIDGE = 1e-3  # frames, so that a component that saw none gets no loadings


@dataclass(frozen=True, eq=False)
class FactorMoments:
    """The E-step's accumulators, summed over sessions. Second moments are packed."""

    sessions: int
    frames: float
    second: Array  # of w
    weighted: Array  # (components, packed): the same, weighted by each component's count
    cross: Array  # (components * dimensions, rank): whitened statistics times w
    log_ratio: float  # of the statistics' likelihood to that under the UBM

    def __add__(self, other: Self) -> "FactorMoments":
        return FactorMoments(*(mine + vars(other)[name] for name, mine in vars(self).items()))


@dataclass(frozen=True, eq=False)
class Factors:
    """Methods take `count` (sessions, components) and `centred` (sessions, components, dimensions)."""

    ubm: Gmm
    loadings: Array  # (components, dimensions, rank), in the UBM's standard deviations

    @classmethod
    def start(cls, ubm: Gmm, rank: int, seed: int) -> Self:
        noise = np.random.default_rng(seed).standard_normal((*ubm.means.shape, rank), np.float32)
        return cls(ubm, noise * np.float32(_START / np.sqrt(rank)))

    @property
    def rank(self) -> int:
        return int(self.loadings.shape[2])

    def means(self, count: Array, centred: Array) -> Array:
        """Return each session's posterior mean of w, such as its i-vector, as (sessions, rank)."""
        precisions, linear, _ = self._posteriors(count, centred)
        return devices.current().fetch(solve(precisions, linear[:, :, None])[:, :, 0])

    def compensate(self, count: Array, centred: Array, relevance: float) -> Array:
        """Take each session's own offsets from `centred`. The speaker's, which MAP finds, are integrated out."""
        trust = np.float32(relevance) / (count + np.float32(relevance))
        factors = self.means(count * trust, centred * trust[:, :, None])
        offsets = devices.product(factors, self.loadings.reshape(-1, self.rank).T).reshape(centred.shape)
        return np.asarray(centred - count[:, :, None] * offsets * self._deviations)

    def moments(self, count: Array, centred: Array) -> FactorMoments:
        """Take the E-step."""
        device = devices.current()
        precisions, linear, whitened = self._posteriors(count, centred)
        means, seconds, log_volume = gaussian_moments(precisions, linear)
        return FactorMoments(
            len(count),
            float(count.sum()),
            device.fetch(device.xp.sum(seconds, axis=0, dtype=device.xp.float64)),
            device.fetch(device.put(count).T @ seconds),
            device.fetch(whitened.T @ means),
            (float(device.xp.sum(means * linear, dtype=device.xp.float64)) - log_volume) / 2,
        )

    def maximise(self, moments: FactorMoments) -> Self:
        """Take the M-step, and then a minimum-divergence step, which keeps the prior standard and speeds EM."""
        device, rank = devices.current(), self.rank
        prior = device.xp.linalg.cholesky(unpack(device.put(moments.second[None] / moments.sessions), rank)[0, ...])
        basis, cross = device.xp.astype(prior, device.xp.float32), moments.cross.reshape(self.loadings.shape)
        loadings = np.empty_like(self.loadings)
        for first in range(0, len(loadings), _STEP):
            some = slice(first, first + _STEP)
            weighted = device.put(moments.weighted[some]) + _RIDGE * self._identity()
            loadings[some] = device.fetch(solve(weighted, device.put(cross[some]).mT).mT @ basis)
        return type(self)(self.ubm, loadings)

    def _posteriors(self, count: Array, centred: Array) -> tuple[Tensor, Tensor, Tensor]:
        """Return the packed precision and the linear term of each w, and the whitened statistics."""
        device, (loadings, squares) = devices.current(), self._resident
        whitened = device.xp.reshape(device.put(centred) / device.put(self._deviations), (len(count), -1))
        precisions = device.put(count) @ squares
        precisions += self._identity()
        return precisions, whitened @ loadings, whitened

    def _identity(self) -> Tensor:
        return pack(devices.current().put(np.eye(self.rank, dtype=np.float32)[None]))

    @cached_property
    def _deviations(self) -> Array:
        return np.sqrt(self.ubm.variances, dtype=np.float32)

    @cached_property
    def _resident(self) -> tuple[Tensor, Tensor]:
        """Keep the loadings on the device, with each component's packed product with itself."""
        device = devices.current()
        loadings = device.put(self.loadings)
        squares = device.xp.empty((len(self.loadings), self.rank * (self.rank + 1) // 2), dtype=loadings.dtype)
        for first in range(0, len(self.loadings), _STEP):
            some = slice(first, min(first + _STEP, len(self.loadings)))
            squares[some, :] = pack(loadings[some, ...].mT @ loadings[some, ...])
        return device.xp.reshape(loadings, (-1, self.rank)), squares


def about_speaker(count: Array, centred: Array, relevance: float) -> Array:
    """Take from one speaker's `centred` the MAP offsets that all their sessions share."""
    return np.asarray(centred - count[:, :, None] * map_offsets(count.sum(0), centred.sum(0), relevance))
