"""What every system can do."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from supervox.arrays import Array, Rows


class Pairs(NamedTuple):
    """Listed trials, as row numbers."""

    models: Array
    tests: Array


class System(Protocol):
    """Statistics are rows of `count` and `centred`, as `Gmm.statistics` gives them."""

    def represent(self, statistics: Rows) -> Rows:
        """Turn sessions into tests."""

    def enrol(self, statistics: Rows) -> Rows:
        """Turn statistics, summed over each model's sessions, into models."""

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        """One score per pair or, with no pairs, the matrix (models, tests)."""

    def score_cohort(self, models: Rows, cohort: Iterable[Rows]) -> Iterator[Array]:
        """A matrix per block of background tests, as if none had trained the models. Blocks carry `session` ids."""


class UnusableModelsError(ValueError):
    """Some rows of a block of models can give no meaningful score."""

    def __init__(self, rows: Array, reason: str) -> None:
        super().__init__(rows, reason)
        self.rows, self.reason = rows, reason
