"""Cohort statistics for score normalisation (Z-, T-, S- and AS-norm), gathered a block at a time."""

from collections.abc import Iterable

import numpy as np

from supervox.arrays import Array


def mean_and_deviation(blocks: Iterable[Array], top: int | None = None) -> tuple[Array, Array]:
    """Summarise each row of blocks of shape (rows, some cohort members), or the row's `top` highest scores.

    A score of -inf marks a member that the row leaves out.
    """
    count = total = squares = np.zeros(())
    for block in blocks if top is None else [highest(blocks, top)[0]]:
        counted = block > -np.inf
        scores = np.where(counted, block, np.float64(0))
        count, total, squares = count + counted.sum(1), total + scores.sum(1), squares + np.vecdot(scores, scores)
    mean = total / np.maximum(count, 1)
    return mean, np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))


def highest(blocks: Iterable[Array], top: int) -> tuple[Array, Array]:
    """Return each row's `top` highest values, in no order, and their columns across the blocks."""
    values: list[Array] = []
    columns: list[Array] = []
    seen = 0
    for block in blocks:
        numbers = np.broadcast_to(seen + np.arange(block.shape[1]), block.shape)
        seen += block.shape[1]
        both = np.hstack([*values, block])
        best = np.argpartition(both, -min(top, seen), axis=1)[:, -top:]
        values = [np.take_along_axis(both, best, 1)]
        columns = [np.take_along_axis(np.hstack([*columns, numbers]), best, 1)]
    return values[0], columns[0]
