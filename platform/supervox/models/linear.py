"""Inner products for a list of trials."""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import kernel

_DENSE = 0.1  # a product costs about ten times more alone than within a matrix product


def listed_products(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    """left[rows[i]] @ right[columns[i]] for each i."""
    if len(rows) >= _DENSE * len(left) * len(right):
        return np.asarray((left @ right.T)[rows, columns])
    return _one_by_one(np.ascontiguousarray(left, np.float32), np.ascontiguousarray(right, np.float32), rows, columns)


@kernel
def _one_by_one(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    products = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        products[i] = np.dot(left[rows[i]], right[columns[i]])
    return products
