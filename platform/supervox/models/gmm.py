"""Gaussian mixture models (GMMs) with diagonal covariances, and the Baum-Welch statistics of frames under them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from supervox import devices
from supervox.arrays import Array
from supervox.kernels.halves import as_float32
from supervox.kernels.products import pack_panels
from supervox.kernels.simd import STRIP, padded
from supervox.models._posteriors import GROUP, accumulate, choose_top

if TYPE_CHECKING:
    from supervox.models._gpu_posteriors import GpuMixture

_STEP_FRAMES = 1 << 14  # widened to float32 at a time


@dataclass(frozen=True, eq=False)
class GmmStats:
    """Baum-Welch statistics of orders zero to two, taken about the mixture's centre, in float64."""

    count: Array  # (components,)
    first: Array  # (components, dimensions)
    second: Array  # (components, dimensions)
    log_likelihood: float

    def __add__(self, other: Self) -> "GmmStats":
        return GmmStats(
            self.count + other.count,
            self.first + other.first,
            self.second + other.second,
            self.log_likelihood + other.log_likelihood,
        )


@dataclass(frozen=True, eq=False)
class Gmm:
    weights: Array  # (components,)
    means: Array  # (components, dimensions)
    variances: Array  # (components, dimensions)

    @cached_property
    def centre(self) -> Array:
        """Return the overall mean. Frames are taken about it, so that an offset costs no precision."""
        return np.asarray(self.weights @ self.means, np.float32)

    def moments(self, frames: Array | Iterable[Array]) -> GmmStats:
        """Take the E-step over frames of shape (frames, dimensions), or over blocks of them."""
        sums, log_likelihood = self._accumulate([frames] if isinstance(frames, np.ndarray) else frames, orders=2)
        first, second = np.hsplit(sums[:, 1:], 2)
        return GmmStats(sums[:, 0], first, second, log_likelihood)

    def statistics(self, frames: Array) -> tuple[Array, Array]:
        """Return the zeroth-order and the centred first-order Baum-Welch statistics of (frames, dimensions).

        They are float32, of shapes (components,) and (components, dimensions).
        """
        sums, _ = self._accumulate([frames], orders=1)
        count = sums[:, 0]
        centred = sums[:, 1:] - count[:, None] * self._offsets
        return count.astype(np.float32), centred.astype(np.float32)

    def mean_log_likelihood(self, frames: Array) -> float:
        """Return the log-likelihood of (frames, dimensions) per frame, in nats."""
        return self._accumulate([frames], orders=1)[1] / len(frames)

    def top_components(self, frames: Array, count: int) -> tuple[Array, Array]:
        """Select each frame's likeliest Gaussians, with their log posteriors among themselves, as (frames, count)."""
        shape = len(frames), min(count, len(self.weights))
        best, bits = np.zeros(shape, np.uint16), np.full(shape, np.nan, np.float32)
        choose_top(as_float32(self._checked(frames)), self.centre, self._panels, best, bits)
        nats = bits * np.float32(np.log(2))
        totals = np.exp(nats) @ np.ones(shape[1], np.float32)  # SciPy's `log_softmax` takes 9 times as long
        if not np.isfinite(totals).all():
            raise ValueError("frames must be finite")
        return best, nats - np.log(totals)[:, None]

    def _checked(self, frames: Array) -> Array:
        if frames.shape[1:] != self.centre.shape:
            raise ValueError(f"expected frames of {len(self.centre)} dimensions, got shape {frames.shape}")
        return frames

    @cached_property
    def _offsets(self) -> Array:
        return np.asarray(self.means - self.centre, np.float64)

    @cached_property
    def _coefficients(self) -> Array:
        """Express the log2 joint densities as a linear map of [1, x, x * x]."""
        components, dimensions = self.means.shape
        precisions = 1 / self.variances
        spread = np.log(2 * np.pi * self.variances) + self._offsets**2 * precisions
        rows = np.zeros((padded(components, GROUP), 1 + 2 * dimensions))
        rows[:, 0] = -1e30  # padding components are never chosen
        rows[:components] = np.c_[np.log(self.weights) - spread.sum(1) / 2, self._offsets * precisions, -precisions / 2]
        return np.asarray(rows.T / np.log(2))

    @cached_property
    def _panels(self) -> Array:
        return pack_panels(self._coefficients)

    @cached_property
    def _on_gpu(self) -> "GpuMixture":
        from supervox.models._gpu_posteriors import GpuMixture

        return GpuMixture(self.centre, self._coefficients)

    def _accumulate(self, blocks: Iterable[Array], orders: int) -> tuple[Array, float]:
        """Return each component's sums of 1, x and perhaps x * x side by side, and the log-likelihood."""
        components, columns = len(self.weights), 1 + orders * len(self.centre)
        blocks = map(self._checked, blocks)
        if devices.current() is devices.CPU:
            sums, bits = np.zeros((padded(components, GROUP), padded(columns, STRIP))), 0.0
            for frames in (
                block[at : at + _STEP_FRAMES] for block in blocks for at in range(0, len(block), _STEP_FRAMES)
            ):
                bits += accumulate(as_float32(frames), self.centre, self._panels, sums)
        else:
            sums, bits = self._on_gpu.accumulate(blocks, columns)
        if not np.isfinite(bits):
            raise ValueError("frames must be finite")
        return sums[:components, :columns], bits * np.log(2)
