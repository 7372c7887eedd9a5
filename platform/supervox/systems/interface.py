"""What every system can do."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from supervox.arrays import Array, Rows

STRANGER = -1


class Pairs(NamedTuple):
    """Listed trials, as row numbers."""

    models: Array
    tests: Array


class System(Protocol):
    """Sessions are rows of `features`, and of `count` and `centred` as `Gmm.statistics` gives them."""

    def represent(self, sessions: Rows) -> Rows:
        """Turn sessions into tests."""

    def enrol(self, sessions: Rows) -> Rows:
        """Turn each model's sessions, with statistics summed and features joined, into models.

        `speaker` numbers a cohort model's speaker within the background, and is `STRANGER` for any other.
        """

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        """One score per pair or, with no pairs, the matrix (models, tests)."""

    def score_cohort(self, models: Rows, cohort: Iterable[Rows]) -> Iterator[Array]:
        """A matrix per block of background tests, as if none had trained the models. Blocks carry `speaker`."""


class UnusableRowsError(ValueError):
    """Some rows of a block of models or tests can give no meaningful score."""

    def __init__(self, rows: Array, reason: str) -> None:
        super().__init__(rows, reason)
        self.rows, self.reason = rows, reason
