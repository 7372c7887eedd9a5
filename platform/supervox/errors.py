"""Faults that the user can mend. The command line prints them without a traceback."""

from collections.abc import Iterable

MAX_NAMES = 1000


class SupervoxError(Exception):
    """A fault in the input or the surroundings, with a message that says what to do."""


class AudioError(SupervoxError):
    """One session's audio is unusable. The message gives the cause alone, never a location."""


class UnusableRowsError(ValueError):
    """Some rows of a block of models or tests can give no meaningful score. The op that holds their ids names them."""

    def __init__(self, rows: Iterable[int], reason: str) -> None:
        super().__init__(rows, reason)
        self.rows = rows
        self.reason = reason


def listing(names: Iterable[object]) -> str:
    """Join names for a message, stopping where nobody would read on."""
    texts = [str(name) for name in names]
    hidden = len(texts) - MAX_NAMES
    return ", ".join(texts[:MAX_NAMES]) + (f" and {hidden:,} more" if hidden > 0 else "")
