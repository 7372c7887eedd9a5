"""Inner products of models and tests."""

import numpy as np

from supervox import devices
from supervox.arrays import Array
from supervox.kernels.jit import kernel

_DENSE = 0.1  # a product costs about ten times more alone than within a matrix product


def products(left: Array, right: Array, pairs: tuple[Array, Array] | None = None) -> Array:
    """Multiply the listed pairs of rows, as (pairs,). With no pairs, return the whole matrix (left, right)."""
    if pairs is None:
        return devices.product(left, right.T)
    rows, columns = pairs
    if len(rows) >= _DENSE * len(left) * len(right):
        return np.asarray(products(left, right)[rows, columns])
    return _one_by_one(np.ascontiguousarray(left, np.float32), np.ascontiguousarray(right, np.float32), rows, columns)


@kernel
def _one_by_one(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    products = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        products[i] = np.dot(left[rows[i]], right[columns[i]])
    return products
