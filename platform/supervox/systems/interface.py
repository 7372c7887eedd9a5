"""What every system can do."""

from abc import ABC
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from supervox.arrays import Array, Rows

STRANGER = -1


class Pairs(NamedTuple):
    """Listed trials, as row numbers."""

    models: Array
    tests: Array


class System(Protocol):
    """Sessions are rows of `features` and of what an `Encoder` makes of them, or of an outside `embedding`."""

    def represent(self, sessions: Rows) -> Rows:
        """Turn sessions into tests."""

    def enrol(self, sessions: Rows) -> Rows:
        """Turn each model's sessions, pooled and with their features joined, into models.

        `speaker` numbers a cohort model's speaker within the background, and is `STRANGER` for any other.
        """

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        """One score per pair or, with no pairs, the matrix (models, tests)."""

    def score_cohort(self, models: Rows, cohort: Iterable[Rows]) -> Iterator[Array]:
        """A matrix per block of background tests, as if none had trained the models. Blocks carry `speaker`."""


class Untrained(System, ABC):
    """A back end that fits no model against the background's sessions, so that it scores them like any others."""

    def score_cohort(self, models: Rows, cohort: Iterable[Rows]) -> Iterator[Array]:
        return (self.score(models, tests) for tests in cohort)


class UnusableRowsError(ValueError):
    """Some rows of a block of models or tests can give no meaningful score."""

    def __init__(self, rows: Array, reason: str) -> None:
        super().__init__(rows, reason)
        self.rows, self.reason = rows, reason
