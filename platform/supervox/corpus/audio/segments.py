"""A session as its identity: the file that it is cut from, and where."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from supervox.errors import AudioError

if TYPE_CHECKING:  # workers need no tables
    import polars as pl

type Spans = tuple[tuple[float, float], ...]

_OVERSHOOT_SECONDS = 0.5  # lists round their times
_SIDES = ("a", "b")


@dataclass(frozen=True)
class Segment:
    session: str
    file: str  # the digest of the file's bytes
    side: str | None = None
    start: float | None = None
    end: float | None = None
    speech: str | None = None  # outside marks, as the catalog has them

    @property
    def channel(self) -> int:
        return _SIDES.index(self.side or "a")

    @property
    def marks(self) -> Spans | None:
        """The marked speech between `start` and `end`, in seconds from the start of the file."""
        if self.speech is None:
            return None
        spans = (map(float, span.split("-")) for span in self.speech.removeprefix("none").split())
        inside = ((max(first, self.start or 0), min(last, self.end or last)) for first, last in spans)
        return tuple((first, last) for first, last in inside if first < last)

    def require_within(self, channels: int, seconds: float) -> None:
        """Stop unless a file of this shape holds the session."""
        if self.side is None and channels > 1:
            raise AudioError(f"has {channels} channels, and no side (a or b) is named")
        if self.side not in (None, *_SIDES[:channels]):
            raise AudioError(f"has no side {self.side}")
        if (self.start and self.start >= seconds) or (self.end and self.end > seconds + _OVERSHOOT_SECONDS):
            raise AudioError(f"ends at {seconds:.2f} s, before the session does")
        if any(last > seconds + _OVERSHOOT_SECONDS for _, last in self.marks or ()):
            raise AudioError(f"ends at {seconds:.2f} s, before its speech marks do")

    def length(self, seconds: float) -> float:
        """Return how many seconds the session takes of a file this long."""
        return max(0, min(self.end or seconds, seconds) - (self.start or 0))

    def audio(self, seconds: float) -> str:
        """Identify the samples used of a file this long, whatever the session's id: `digest:channel 0.000-9.750`."""
        spans = ((self.start or 0, self.end or seconds),) if (marks := self.marks) is None else marks
        times = (f"{first:.3f}-{min(last, seconds):.3f}" for first, last in spans if first < seconds)
        return " ".join([f"{self.file}:{self.channel}", *times])


def segments_of(sessions: "pl.DataFrame", files: Iterable[str]) -> Iterator[Segment]:
    """Turn a catalog's rows into segments, given the digest of each row's file."""
    rows = sessions.select("session", "side", "start", "end").iter_rows()
    speech = sessions["speech"] if "speech" in sessions.columns else [None] * len(sessions)
    for file, (session, side, start, end), marks in zip(files, rows, speech, strict=True):
        yield Segment(session, file, side, start or None, end, marks)
