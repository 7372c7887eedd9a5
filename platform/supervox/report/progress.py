"""Progress on standard error: bars on a terminal, and plain lines in a log."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import rich.console
import rich.progress

from supervox.engine import Bar, Progress

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def show_progress(*, wanted: bool) -> Iterator[Progress]:
    console = rich.console.Console(stderr=True)
    if not wanted:
        yield lambda _: None
    elif console.is_jupyter or (sys.stderr.isatty() and console.is_interactive):
        with _Bars(console) as bars:
            yield bars.show
    else:
        yield _LogLines().show


def status(bar: Bar) -> str:
    if bar.stored == bar.total:
        return "already stored"
    if bar.finished:
        return f"done in {_clock(bar.seconds)}" + (f", {bar.stored} already stored" if bar.stored else "")
    return "started" if bar.seconds_left is None else f"{_clock(bar.seconds_left)} left"


def _clock(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


class _Bars(rich.progress.Progress):
    def __init__(self, console: rich.console.Console) -> None:
        super().__init__(
            "{task.description}",
            rich.progress.BarColumn(24),
            rich.progress.MofNCompleteColumn(),
            "{task.fields[status]}",
            console=console,
            refresh_per_second=4,
        )
        self._rows: dict[Bar, rich.progress.TaskID] = {}

    def show(self, bar: Bar) -> None:
        if bar not in self._rows:
            self._rows[bar] = self.add_task(bar.title, status="")
        self.update(self._rows[bar], total=bar.total, completed=bar.done, status=status(bar))


class _LogLines:
    def __init__(self) -> None:
        self._next_line: dict[Bar, float] = {}
        self._lock = threading.Lock()

    def show(self, bar: Bar) -> None:
        if bar.finished or bar.seconds >= self._next_line.get(bar, 0):
            self._next_line[bar] = bar.seconds + max(_SECONDS_BETWEEN_LINES, bar.seconds / 10)
            with self._lock:
                print(f"{bar.title}: {bar.done}/{bar.total}, {status(bar)}", file=sys.stderr, flush=True)
