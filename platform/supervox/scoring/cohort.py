"""The statistics of scores against a cohort, gathered a block at a time."""

from collections.abc import Iterable

import numpy as np

from supervox.arrays import Array


def mean_and_deviation(blocks: Iterable[Array]) -> tuple[Array, Array]:
    """Per row, over blocks of shape (rows, some cohort members)."""
    count, origin = 0, None
    total = squares = np.zeros(())
    for block in blocks:
        if origin is None:
            origin = block[:, 0].astype(np.float64)  # near the mean, so that nothing cancels
        offsets = block - origin[:, None]
        count += block.shape[1]
        total = total + offsets.sum(1)
        squares = squares + np.vecdot(offsets, offsets)
    if origin is None:
        raise ValueError("the cohort is empty")
    mean = total / count
    return origin + mean, np.sqrt(np.maximum(squares / count - mean**2, 0))
