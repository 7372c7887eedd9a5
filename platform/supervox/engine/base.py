"""What the nodes of a system, and training, ask of an engine."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, Self, cast

from supervox.engine import partition
from supervox.engine.ops import Job, Output, op
from supervox.engine.progress import Bar, Progress
from supervox.engine.sizes import Sizes
from supervox.storage import Location
from supervox.store import Digest, Parts, Piece, Store, ids_of, kinds

type Reader[T] = Callable[[Store, Digest], T]


@dataclass(frozen=True, eq=False, kw_only=True)
class Engine(ABC):
    """Runs jobs over tables. A table is `Parts`: rows found by id, in the engine's store."""

    store: Store
    progress: Progress = lambda _: None
    branch: str = ""
    named: dict[str, Digest] = field(default_factory=dict)
    """The artifacts that a user may want to open."""
    bars: list[Bar] = field(default_factory=list)

    @abstractmethod
    def run_and_read[T](self, title: str, jobs: Sequence[Job], read: Reader[T]) -> list[tuple[Digest, T]]:
        """Run one stage's jobs, and return each result with what `read` takes from it."""

    @abstractmethod
    def write(self, job: Job) -> Digest:
        """Run a job that only writes down its arguments, in this process."""

    def run(self, title: str, jobs: Sequence[Job]) -> list[Digest]:
        return [digest for digest, _ in self.run_and_read(title, jobs, _read_nothing)]

    def run_parts(self, title: str, jobs: Sequence[Job], ids: Iterable[Iterable[str]]) -> Parts:
        """Run jobs that each write one part of a table, which holds the rows with the matching `ids`."""
        return tuple(map(Piece, self.run(title, jobs), map(tuple, ids)))

    def map(self, title: str, job: Callable[[Piece], Job], table: Parts) -> Parts:
        """Make a table from another, part for part."""
        return self.run_parts(title, list(map(job, table)), (piece.ids for piece in table))

    def map_groups(self, title: str, job: Callable[[Parts], Job], table: Parts) -> Parts:
        """Make a table of points from another. A task may hold several of its parts, so they are small."""
        groups = self.cut_pieces(table, "rows", partition.PART_ROWS / 2)
        return self.run_parts(title, list(map(job, groups)), map(ids_of, groups))

    def extend(self, title: str, job: Callable[[Piece], Job], table: Parts) -> Parts:
        """Add variables to a table's rows, part for part."""
        return tuple(map(Piece.with_addition, table, self.run(title, list(map(job, table)))))

    def iterate(self, title: str, tasks: int, next_job: Callable[[Any, Bar], Job], passes: int, model: Any) -> Digest:
        """Run passes of so many `tasks` each, and resume after the last one that is stored.

        `next_job` takes the model so far, and the bar to advance as each task of its `reduce` ends.
        """
        unseen = Bar(title, 0, 0, lambda _: None)
        done = 0
        while done < passes and (stored := self.find(next_job(model, unseen))):
            model = stored
            done += 1
        bar = self.begin(title, passes * tasks, done * tasks)
        for _ in range(done, passes):
            model = self.compute(next_job(model, bar), bar, tasks)
        bar.finish()
        return cast(Digest, model)

    def fit(self, title: str, tasks: int, job: Callable[[Bar], Job]) -> Digest:
        """Run one job that takes the result of so many `tasks`."""
        return self.iterate(title, tasks, lambda _, bar: job(bar), 1, None)

    def together[T](self, work: Iterable[Callable[[], T]]) -> list[T]:
        """Call functions that each run jobs of their own, at once where the engine can."""
        return [call() for call in work]

    def submit(self, call: partial[Any], *, once: bool = False) -> Any:
        """Start a call, whose result may be passed to other calls. With `once`, they all see the very same array."""
        return call()

    def reduce(self, calls: Iterable[partial[Any]], advance: Callable[[], None]) -> Any:
        """Sum the calls' results. The sum may be passed to other calls, or be a job's `derived` argument."""
        return reduce(operator.add, (call() for call in calls))

    def fetch(self, result: Any) -> Any:
        """Bring what `submit` or `reduce` gave to this process."""
        return result

    def find(self, job: Job) -> Digest | None:
        """Return the job's result, if it has been computed before."""
        return None

    def compute(self, job: Job, bar: Bar, tasks: int) -> Digest:
        """Run a job whose `derived` argument takes so many of the bar's tasks."""
        return self.write(job)

    def can_read(self, digest: Digest) -> bool:
        """Tell whether a result has arrays to read, as it always has outside a dry run."""
        return True

    def cut[T](
        self, items: Sequence[T], name: Callable[[T], str], size: Callable[[T], float], usual: float
    ) -> list[tuple[T, ...]]:
        """Divide items among jobs, by the data alone."""
        return partition.cut(items, name, size, usual)

    def cut_pieces(self, table: Parts, salt: str, usual_rows: float) -> list[Parts]:
        return self.cut(table, lambda piece: f"{salt}:{piece.ids[0]}", lambda piece: len(piece.ids), usual_rows)

    def expect(self, sizes: Mapping[str, Sizes], dry_run: Callable[[], tuple[int, str] | None]) -> None:  # noqa: B027
        """Learn each branch's sizes. `dry_run` finds the bytes and the stage of the largest task that will run."""

    def require_files(self, locations: Iterable[Location]) -> None:  # noqa: B027
        """Make sure that whatever runs the next jobs can reach these files."""

    def adopt(self, digest: Digest) -> None:  # noqa: B027
        """Copy another store's artifact, with all that it needs, into the engine's own."""

    def without_lenders(self) -> Self:
        """Return the engine for when all that is needed of other stores has been adopted."""
        return self

    def within(self, branch: str) -> Self:
        """Return the engine for a branch, whose label then marks its stages and named artifacts."""
        return replace(self, branch=".".join(filter(None, (self.branch, branch))))

    def aside(self, branch: str) -> Self:
        """Return the engine for work whose artifacts get no names."""
        return replace(self.within(branch), named={})

    def begin(self, title: str, total: int, stored: int = 0) -> Bar:
        bar = Bar(title, total, stored, self.progress, self.branch)
        self.bars.append(bar)
        return bar

    def name(self, name: str, digest: Digest) -> Digest:
        self.named[f"{name}.{self.branch}" if self.branch else name] = digest
        return digest

    def name_table(self, name: str, table: Parts) -> None:
        self.name(name, self.index(table))

    def index(self, table: Parts) -> Digest:
        """Store the list of a table's parts, so that one digest names the table."""
        return self.write(index_job(table))


def index_job(table: Parts) -> Job:
    return index(rows=[(piece.layers, piece.ids) for piece in table])


@op(kinds.INDEX)
def index(_store: Store, *, rows: list[tuple[tuple[Digest, ...], tuple[str, ...]]]) -> Output:
    layers, ids = zip(*rows, strict=True)
    return Output({"digest": layers, "row_count": list(map(len, ids)), "id": [name for part in ids for name in part]})


def _read_nothing(_store: Store, _digest: Digest) -> None:
    pass
