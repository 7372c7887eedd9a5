"""Running jobs: what is stored is found, and the rest goes to the cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, chain, islice

from supervox.cluster.pool import Pool
from supervox.stages.costs import Sizes, memory_by_stage
from supervox.stages.job import Job, Output, stage
from supervox.stages.progress import Bar, Progress
from supervox.storage.overlap import overlapped
from supervox.store.copying import copy_artifacts
from supervox.store.kinds import INDEX
from supervox.store.lease import Lease
from supervox.store.lineage import ancestry
from supervox.store.parts import Parts, Piece
from supervox.store.store import Digest, Store
from supervox.store.uploading import more_to_do

type Reader[T] = Callable[[Store, Digest], T]

_LOOK_UPS = 512


@dataclass(frozen=True, eq=False)
class Runner:
    store: Store
    pool: Pool
    lease: Lease
    progress: Progress
    branch: str = ""
    named: dict[str, Digest] = field(default_factory=dict)
    """The artifacts that a user may want to open."""
    bars: list[Bar] = field(default_factory=list)

    def on_branch(self, branch: str) -> "Runner":
        return replace(self, branch=".".join(filter(None, (self.branch, branch))))

    def aside(self, branch: str) -> "Runner":
        """For work whose artifacts get no names."""
        return replace(self.on_branch(branch), named={})

    def name(self, name: str, digest: Digest) -> Digest:
        self.named[f"{name}.{self.branch}" if self.branch else name] = digest
        return digest

    def begin(self, title: str, total: int, stored: int = 0) -> Bar:
        self.bars.append(bar := Bar(f"{title} ({self.branch})" if self.branch else title, total, stored, self.progress))
        return bar

    def expect(self, branches: Mapping[str, Sizes]) -> None:
        """Have the pool refuse workers that are too small for these branches."""
        needs = ((memory, stage) for sizes in branches.values() for stage, memory in memory_by_stage(sizes).items())
        self.pool.require_memory(lambda _: max(needs))

    def has(self, digest: Digest) -> bool:
        """Whether a result can be read, as it always can outside a rehearsal."""
        return True

    def find(self, job: Job) -> Digest | None:
        digest = self.store.find(job.key)
        return digest and self.lease.hold(digest)

    def map(self, title: str, jobs: Sequence[Job]) -> list[Digest]:
        return [digest for digest, _ in self.map_and_read(title, jobs, _nothing)]

    def map_and_read[T](self, title: str, jobs: Sequence[Job], read: Reader[T]) -> list[tuple[Digest, T]]:
        """Each result, with what `read` takes from it. Workers read what they compute, so no stage waits on that."""

        def look_up(job: Job) -> tuple[Digest, T] | None:
            return (digest, read(self.store, digest)) if (digest := self.find(job)) else None

        found, size = overlapped(look_up, jobs[:_LOOK_UPS]), jobs_per_task(len(jobs))
        bar = self.begin(title, len(jobs), sum(map(bool, found)))

        def missing() -> Iterator[Job]:
            """Later jobs are looked up while the first are computed."""
            for at, job in enumerate(jobs):
                if at == len(found):
                    found.extend(more := overlapped(look_up, jobs[at : at + _LOOK_UPS]))
                    bar.skip(sum(map(bool, more)))
                if found[at] is None:
                    yield job

        tasks = ([job.call(self.store) for job in task] for task in batched(missing(), size))
        calls = (partial(_in_turn, task, partial(read, self.store)) for task in tasks)
        first = list(islice(calls, 1))  # with none, no cluster starts
        results = chain.from_iterable(self.pool.map(chain(first, calls), lambda: bar.advance(size)) if first else ())
        computed = ((self.lease.hold(digest), facts) for digest, facts in results)
        return [each or next(computed) for each in found]

    def map_rows(self, title: str, jobs: Sequence[Job], ids: Sequence[Sequence[str]]) -> Parts:
        """Run jobs that each write one part, holding the rows with the matching `ids`."""
        return tuple(Piece(digest, tuple(each)) for digest, each in zip(self.map(title, jobs), ids, strict=True))

    def add_to(self, title: str, parts: Parts, job: Callable[[Piece], Job]) -> Parts:
        """Run a job for each piece, whose part adds variables to the piece's rows."""
        additions = self.map(title, list(map(job, parts)))
        return tuple(map(Piece.with_addition, parts, additions))

    def run(self, job: Job) -> Digest:
        return self.find(job) or self.lease.hold(self.pool.submit(job.call(self.store)).result())

    def run_here(self, job: Job) -> Digest:
        """For a job that only writes down its arguments."""
        return self.find(job) or self.lease.hold(job.call(self.store)())

    def adopt(self, digest: Digest) -> None:
        """Copy another store's artifact, with all that it needs, into this one."""
        needed = ancestry(self.store, [self.lease.hold(digest)], needed_only=True)
        copy_artifacts(self.store, Store(self.store.location), needed)

    def without_lenders(self) -> "Runner":
        """For when all that is needed of other stores has been adopted."""
        return replace(self, store=replace(self.store, others=()))

    def index(self, parts: Parts) -> Digest:
        return self.run_here(_index_job(parts))


def write_index(store: Store, parts: Parts) -> Digest:
    """Outside a run, with no record."""
    return _index_job(parts).write(store)


def _index_job(parts: Parts) -> Job:
    return index(rows=[(piece.layers, piece.ids) for piece in parts])


def jobs_per_task(jobs: int) -> int:
    """The scheduler spends milliseconds on a task, so hundreds of short jobs go several at a time."""
    return min(1 + jobs // 400, 8)


def _nothing(_store: Store, _digest: Digest) -> None:
    pass


def _in_turn[T](calls: Sequence[Callable[[], Digest]], read: Callable[[Digest], T]) -> list[tuple[Digest, T]]:
    with more_to_do():
        earlier = [call() for call in calls[:-1]]
    return [(digest, read(digest)) for digest in (*earlier, calls[-1]())]


@stage(INDEX)
def index(_store: Store, *, rows: list[tuple[tuple[Digest, ...], tuple[str, ...]]]) -> Output:
    parts, ids = zip(*rows, strict=True)
    return Output(
        {"digest": parts, "row_count": [len(each) for each in ids], "id": [name for each in ids for name in each]}
    )
