"""Names for the arrays that every layer passes around."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Rows = dict[str, Array]
"""Named arrays that share their first axis: one row per session or per model."""


class Pairs(NamedTuple):
    """Listed trials, as the row numbers of each one's model and test."""

    models: Array
    tests: Array

    @classmethod
    def all(cls, models: int, tests: int) -> "Pairs":
        """Return every cell of a matrix, row after row."""
        return cls(*np.indices((models, tests)).reshape(2, -1))

    @classmethod
    def distinct(cls, of_models: Array, of_tests: Array) -> "Pairs":
        """Return one cell of a matrix for each pair of a model's and a test's value, which stands for all such."""
        models, tests = (np.sort(np.unique(values, return_index=True)[1]) for values in (of_models, of_tests))
        return cls(np.repeat(models, len(tests)), np.tile(tests, len(models)))


def take(rows: Rows, index: Array | slice | list[int]) -> Rows:
    return {name: values[index] for name, values in rows.items()}


def concatenate(blocks: Iterable[Rows]) -> Rows:
    first, *rest = blocks
    if not rest:
        return first
    return {name: np.concatenate([block[name] for block in (first, *rest)]) for name in first}


def ragged(arrays: Iterable[Array]) -> Array:
    """A column whose rows are arrays of unequal length, such as each session's frames."""
    return np.fromiter(arrays, object)


def all_finite(values: Array) -> bool:
    if values.dtype != np.float16:
        return bool(np.isfinite(values).all())
    return bool((values.view(np.uint16) & 0x7FFF).max(initial=0) < 0x7C00)  # NumPy would take one value at a time
