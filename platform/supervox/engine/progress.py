"""How far a stage has come. Showing it is up to whoever listens."""

import time
from collections.abc import Callable

type Progress = Callable[["Bar"], None]
"""Called when a stage begins, and after each of its steps."""


class Bar:
    def __init__(self, stage: str, total: int, stored: int, listener: Progress, branch: str = "") -> None:
        self.stage = stage
        self.title = f"{stage} ({branch})" if branch else stage
        self.total = total
        self.done = self.stored = stored
        self.began = self._updated = time.monotonic()
        self._listener = listener
        listener(self)

    @property
    def finished(self) -> bool:
        return self.done == self.total

    @property
    def seconds(self) -> float:
        return self._updated - self.began

    @property
    def seconds_left(self) -> float | None:
        computed = self.done - self.stored
        return self.seconds / computed * (self.total - self.done) if computed else None

    def advance(self, steps: int = 1) -> None:
        self.done = min(self.done + steps, self.total)
        self._updated = time.monotonic()
        self._listener(self)

    def skip(self, stored: int) -> None:
        if stored:
            self.stored += stored
            self.advance(stored)

    def advance_short_of_end(self) -> None:
        """Take a step in a stage whose total is a guess, so that only `finish` ends it."""
        self.total = max(self.total, self.done + 2)
        self.advance()

    def finish(self) -> None:
        """Take one more step, as the last."""
        if not self.finished:
            self.total = self.done + 1
            self.advance()
