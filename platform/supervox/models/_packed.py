"""Stacks of symmetric positive definite matrices, each held as the rows of its lower triangle."""

from functools import cache

import numpy as np
from scipy.linalg import blas, lapack

from supervox import devices
from supervox.arrays import Array
from supervox.devices import Tensor


def pack(matrices: Tensor) -> Tensor:
    device, (count, size, _) = devices.current(), matrices.shape
    return device.xp.take(device.xp.reshape(matrices, (count, size * size)), device.put(_places(size)[0]), axis=1)


def unpack(packed: Tensor, size: int) -> Tensor:
    device = devices.current()
    return device.xp.reshape(device.xp.take(packed, device.put(_places(size)[1]), axis=1), (-1, size, size))


def solve(packed: Tensor, right: Tensor) -> Tensor:
    """Solve each packed matrix's system, for right-hand sides of shape (matrices, size, columns)."""
    size = right.shape[1]
    if devices.current() is not devices.CPU:
        return devices.current().xp.linalg.solve(unpack(packed, size), right)
    return np.array([lapack.spotrs(_factor(a, size), b)[0] for a, b in zip(packed, right, strict=True)])


def gaussian_moments(precisions: Tensor, linear: Tensor) -> tuple[Tensor, Tensor, float]:
    """Return each Gaussian's mean and packed second moment about zero, and the precisions' total log determinant."""
    xp, size = devices.current().xp, linear.shape[1]
    if devices.current() is not devices.CPU:
        whole = unpack(precisions, size)
        covariances = xp.linalg.inv(whole)
        means = (covariances @ linear[:, :, None])[:, :, 0]
        volume = float(xp.sum(xp.linalg.slogdet(whole)[1]))
        return means, pack(covariances + means[:, :, None] * means[:, None, :]), volume
    means, seconds, volume = np.empty_like(linear), np.empty_like(precisions), 0.0
    for at, precision in enumerate(precisions):
        factor = _factor(precision, size)
        volume += 2 * np.log(factor.diagonal()).sum(dtype=np.float64)
        means[at] = lapack.spotrs(factor, linear[at])[0]
        second = blas.ssyr(1, means[at], a=lapack.spotri(factor, overwrite_c=True)[0], overwrite_a=True)
        seconds[at] = lapack.strttp(second)[0]
    return means, seconds, float(volume)


def _factor(packed: Array, size: int) -> Array:
    """Return the Cholesky factor. NumPy's own would widen to float64, and its solvers use LU."""
    factor, failure = lapack.spotrf(lapack.stpttr(size, packed)[0], overwrite_a=True, clean=False)
    if failure:
        raise np.linalg.LinAlgError("a precision matrix is not positive definite")
    return np.asarray(factor)


@cache
def _places(size: int) -> tuple[Array, Array]:
    """Return where each packed value lies in the whole matrix, and the other way round."""
    rows, columns = np.tril_indices(size)
    inverse = np.empty((size, size), np.intp)
    inverse[rows, columns] = inverse[columns, rows] = np.arange(len(rows))
    return rows * size + columns, inverse.ravel()
