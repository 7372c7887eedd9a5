"""The engine of a run: what is stored is found, and the rest is computed on Dask workers, once."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, chain, islice
from typing import Any, Self

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from supervox.cluster.pool import Pool
from supervox.cluster.task import RecomputedError
from supervox.engine.base import Engine, Reader
from supervox.engine.ops import OPS, Job
from supervox.engine.progress import Bar
from supervox.engine.sizes import Sizes
from supervox.storage import Location, overlapped
from supervox.store import Digest, Store
from supervox.store.copying import copy_artifacts
from supervox.store.lease import Lease
from supervox.store.lineage import ancestry
from supervox.store.uploading import more_to_do

type _Claim = Future[dict[str, Digest]]

_LOOK_UPS = 512


@dataclass(frozen=True, eq=False, kw_only=True)
class DaskEngine(Engine):
    pool: Pool
    lease: Lease
    claims: dict[str, _Claim] = field(default_factory=dict)
    """Branches run at once and share jobs. The first to want a key computes it, and the others wait for its claim."""

    def run_and_read[T](self, title: str, jobs: Sequence[Job], read: Reader[T]) -> list[tuple[Digest, T]]:
        """Workers read what they compute, so that no stage waits on the driver for that."""

        def look_up(job: Job) -> tuple[Digest, T] | None:
            digest = self.find(job)
            return (digest, read(self.store, digest)) if digest else None

        found = overlapped(look_up, jobs[:_LOOK_UPS])
        bar = self.begin(title, len(jobs), sum(map(bool, found)))
        claimed: list[int] = []

        def missing(claim: _Claim) -> Iterator[partial[Digest]]:
            """Later jobs are looked up while the first are computed."""
            for at, job in enumerate(jobs):
                if at == len(found):
                    found.extend(overlapped(look_up, jobs[at : at + _LOOK_UPS]))
                    bar.skip(sum(map(bool, found[at:])))
                if found[at] is None and self.claims.setdefault(job.key, claim) is claim:
                    claimed.append(at)
                    yield job.as_task(self.store)

        with _claiming() as claim:
            size = jobs_per_task(len(jobs))
            tasks = (partial(_in_turn, calls, partial(read, self.store)) for calls in batched(missing(claim), size))
            first = list(islice(tasks, 1))  # with none, no cluster starts
            results = self.pool.map(chain(first, tasks), lambda: bar.advance(size)) if first else []
            for at, (digest, values) in zip(claimed, chain.from_iterable(results), strict=True):
                found[at] = self.lease.hold(digest), values
            claim.set_result({jobs[at].key: result[0] for at in claimed if (result := found[at])})

        def wait_for(job: Job) -> tuple[Digest, T]:
            digest = self.claims[job.key].result()[job.key]
            return digest, read(self.store, digest)

        complete = [result or wait_for(job) for job, result in zip(jobs, found, strict=True)]
        bar.skip(found.count(None))
        return complete

    def compute(self, job: Job, bar: Bar, tasks: int) -> Digest:
        with _claiming() as claim:
            stored = self.find(job)
            if stored is None and self.claims.setdefault(job.key, claim) is claim:
                claim.set_result({job.key: self._compute(job)})
                return claim.result()[job.key]
        digest = stored or self.claims[job.key].result()[job.key]
        bar.skip(tasks)
        return digest

    @retry(retry=retry_if_exception_type(RecomputedError), stop=stop_after_attempt(3), reraise=True)
    def _compute(self, job: Job) -> Digest:
        return self.lease.hold(self.pool.submit(job.as_task(self.store)).result())

    def write(self, job: Job) -> Digest:
        return self.find(job) or self.lease.hold(job.as_task(self.store)())

    def find(self, job: Job) -> Digest | None:
        digest = self.store.find(job.key)
        return digest and self.lease.hold(digest)

    def together[T](self, work: Iterable[Callable[[], T]]) -> list[T]:
        calls = list(work)
        return self.pool.run_concurrently(calls) if len(calls) > 1 else [call() for call in calls]

    def submit(self, call: partial[Any], *, once: bool = False) -> Any:
        return self.pool.submit_once(call) if once else self.pool.submit(call)

    def reduce(self, calls: Iterable[partial[Any]], advance: Callable[[], None]) -> Any:
        return self.pool.reduce(calls, advance)

    def fetch(self, result: Any) -> Any:
        return result.result()

    def name(self, name: str, digest: Digest) -> Digest:
        return super().name(name, self.lease.hold(digest))

    def expect(self, sizes: Mapping[str, Sizes], dry_run: Callable[[], tuple[int, str] | None]) -> None:
        """Have the pool refuse workers that are too small. A quick bound usually spares the dry run."""

        def largest_task(room: int | None) -> tuple[int, str]:
            bound = max((round(of.idle_bytes + op.cost.memory(of)), op.name) for of in sizes.values() for op in OPS)
            return bound if room is None or bound[0] <= room else dry_run() or bound

        self.pool.require_memory(largest_task)

    def require_files(self, locations: Iterable[Location]) -> None:
        self.pool.require(locations)

    def adopt(self, digest: Digest) -> None:
        needed = ancestry(self.store, [self.lease.hold(digest)], needed_only=True)
        copy_artifacts(self.store, Store(self.store.location), needed)

    def without_lenders(self) -> Self:
        return replace(self, store=replace(self.store, others=()))


def jobs_per_task(jobs: int) -> int:
    """The scheduler spends milliseconds on a task, so hundreds of short jobs go several at a time."""
    return min(1 + jobs // 400, 8)


@contextmanager
def _claiming() -> Iterator[_Claim]:
    """Those who wait for a claim share in its failure."""
    claim: _Claim = Future()
    try:
        yield claim
    except BaseException as error:
        claim.set_exception(error)
        raise


def _in_turn[T](calls: Sequence[Callable[[], Digest]], read: Callable[[Digest], T]) -> list[tuple[Digest, T]]:
    with more_to_do():
        earlier = [call() for call in calls[:-1]]
    return [(digest, read(digest)) for digest in (*earlier, calls[-1]())]
