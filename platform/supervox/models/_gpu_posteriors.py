"""The E-step's inner loops on a GPU: two dense products, and one kernel between them.

Tensor cores multiply several times faster than float32 does, but keep only 11 bits of each factor. So each value
is split into a coarse piece that fits them and the rest, and the products of the pieces are added up.
"""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import cupy
import numpy as np
from cupyx import jit

from supervox.arrays import Array
from supervox.devices import Tensor
from supervox.kernels.simd import padded
from supervox.models._posteriors import LOG2_NEGLIGIBLE

_HELD_SCORES = 1 << 27
_WARP, _ALL_LANES = 32, 0xFFFFFFFF
_COARSE = np.float32(1 << 13)  # x + x * this, less x * this, is x to 11 bits
_NATS = np.float32(np.log(2))  # in a bit; CuPy computes exp2 as a general power
_FLOAT32_MATH, _TENSOR_CORE_MATH = 0, 3  # cuBLAS's names for them


class GpuMixture:
    def __init__(self, centre: Array, coefficients: Array) -> None:
        """`coefficients` (1 + 2 * dimensions, components) map [1, x, x * x] to log2 joint densities."""
        self._width = padded(len(coefficients), 8)
        whole = np.pad(coefficients.astype(np.float32), ((0, self._width - len(coefficients)), (0, 0)))
        coarse = (whole + whole * _COARSE) - whole * _COARSE
        # Small products come first, since tensor cores truncate as they add.
        self._coefficients = cupy.asarray(np.hstack([coarse.T, (whole - coarse).T, coarse.T]))
        self._centre = cupy.asarray(centre)

    def accumulate(self, blocks: Iterable[Array], columns: int) -> tuple[Array, float]:
        """Return the Baum-Welch sums of so many columns of [1, x, x * x] per component, and the log2 likelihood."""
        components, width = self._coefficients.shape[0], padded(columns, 8)
        sums, likelihood = cupy.zeros((components, width), dtype=cupy.float64), cupy.zeros((), dtype=cupy.float64)
        for frames in _steps(blocks, _HELD_SCORES // components):
            count = len(frames)
            pieces = cupy.zeros((count, 3, self._width), dtype=cupy.float32)
            _expand[count, frames.shape[1]](cupy.asarray(frames), self._centre, pieces)
            with _tensor_cores():
                scores = cupy.reshape(pieces, (count, -1)) @ self._coefficients.T
            likelihoods = cupy.empty(count, dtype=cupy.float32)
            _to_posteriors[count, _WARP](scores, likelihoods)
            sums += scores.T @ (pieces[:, 0, :width] + pieces[:, 1, :width])
            likelihood += cupy.sum(likelihoods, dtype=cupy.float64)
            del scores  # or the next step would hold two
        return cupy.asnumpy(sums)[:, :columns], float(likelihood)


def _steps(blocks: Iterable[Array], size: int) -> Iterator[Array]:
    for block in blocks:
        frames = np.ascontiguousarray(block, np.float16 if block.dtype == np.float16 else np.float32)
        yield from (frames[at : at + size] for at in range(0, len(frames), size))


@contextmanager
def _tensor_cores() -> Iterator[None]:
    handle = cupy.cuda.get_cublas_handle()
    cupy.cuda.cublas.setMathMode(handle, _TENSOR_CORE_MATH)
    try:
        yield
    finally:
        cupy.cuda.cublas.setMathMode(handle, _FLOAT32_MATH)


with warnings.catch_warnings(action="ignore", category=FutureWarning):  # CuPy calls its compiler experimental
    _rawkernel = jit.rawkernel()


@_rawkernel  # type: ignore[untyped-decorator]
def _expand(frames: Tensor, centre: Tensor, pieces: Tensor) -> None:
    """Write each frame's [1, x, x * x] as its rest, and then its coarse piece twice. A thread takes one value."""
    t, d, dimensions = np.int32(jit.blockIdx.x), np.int32(jit.threadIdx.x), np.int32(frames.shape[1])
    x = frames[t, d] - centre[d]
    power = x
    for order in range(2):
        coarse, column = (power + power * _COARSE) - power * _COARSE, 1 + order * dimensions + d
        pieces[t, 0, column] = power - coarse
        pieces[t, 1, column] = coarse
        pieces[t, 2, column] = coarse
        power = power * x
    pieces[t, 1, 0] = 1
    pieces[t, 2, 0] = 1


@_rawkernel  # type: ignore[untyped-decorator]
def _to_posteriors(scores: Tensor, likelihoods: Tensor) -> None:
    """Turn scores into posteriors in place. A warp takes one frame, whose scores stay in the cache throughout."""
    t, lane, components = np.int32(jit.blockIdx.x), np.int32(jit.threadIdx.x), np.int32(scores.shape[1])
    top = scores[t, lane]
    for first in range(0, components, 2 * _WARP):
        top = cupy.fmax(top, cupy.fmax(scores[t, first + lane], scores[t, first + _WARP + lane]))
    for step in range(5):
        top = cupy.fmax(top, jit.shfl_xor_sync(_ALL_LANES, top, 1 << step))
    total = 0.0
    for first in range(0, components, _WARP):
        below = scores[t, first + lane] - top
        total = total + cupy.exp(below * _NATS) * (below > LOG2_NEGLIGIBLE)
    for step in range(5):
        total = total + jit.shfl_xor_sync(_ALL_LANES, total, 1 << step)
    likelihoods[t] = top + cupy.log2(total)
    scale = 1.0 / total
    for first in range(0, components, _WARP):
        below = scores[t, first + lane] - top
        scores[t, first + lane] = cupy.exp(below * _NATS) * (below > LOG2_NEGLIGIBLE) * scale
