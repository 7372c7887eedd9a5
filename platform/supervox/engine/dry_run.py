"""The engine of `plan`: it computes and writes nothing, and adds up what the missing jobs would cost.

A missing result is an empty artifact in memory, so that all that follows from it is found to be missing too.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from supervox.engine.base import Engine, Reader
from supervox.engine.dask import jobs_per_task
from supervox.engine.ops import Job, Output
from supervox.engine.progress import Bar
from supervox.engine.sizes import Sizes, Work
from supervox.storage import overlapped
from supervox.store import Digest, MemoryStore, Piece, ids_of, read_index

_JOB_SECONDS = 0.005
_VALUE_BYTES = {"str": 24, "float16": 2, "uint16": 2, "float32": 4}  # the other types take 8


@dataclass
class StagePlan:
    """One stage, over all branches. The costs are of what is not stored."""

    results: int = 0
    stored: int = 0
    tasks: int = 0
    bytes: int = 0
    files: int = 0
    memory: int = 0
    core_hours: float = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class DryRunEngine(Engine):
    store: MemoryStore
    stages: dict[str, StagePlan] = field(default_factory=dict)
    results: dict[str, Digest] = field(default_factory=dict)
    """What has been made in memory, by key, so that work which two branches share is counted once."""
    empty: set[Digest] = field(default_factory=set)
    sizes: dict[str, Sizes] = field(default_factory=dict)
    innermost: str = ""
    """The label that finds this branch's sizes."""

    def run_and_read[T](self, title: str, jobs: Sequence[Job], read: Reader[T]) -> list[tuple[Digest, T]]:
        found = overlapped(self.find, jobs)
        missing = found.count(None)
        self.begin(title, len(jobs), len(jobs) - missing)
        self.stages[title].tasks -= missing - math.ceil(missing / jobs_per_task(len(jobs)))
        digests = [digest or self._estimate(title, job, missing) for job, digest in zip(jobs, found, strict=True)]
        return [(digest, read(self.store, digest)) for digest in digests]

    def compute(self, job: Job, bar: Bar, tasks: int) -> Digest:
        return self._estimate(bar.stage, job, 1)

    def write(self, job: Job) -> Digest:
        return self.find(job) or self.results.setdefault(job.key, job.write(self.store))

    def find(self, job: Job) -> Digest | None:
        return self.results.get(job.key) or self.store.find(job.key)

    def can_read(self, digest: Digest) -> bool:
        return digest not in self.empty

    def expect(self, sizes: Mapping[str, Sizes], dry_run: Callable[[], tuple[int, str] | None]) -> None:
        self.sizes.update(sizes)

    def within(self, branch: str) -> Self:
        return replace(super().within(branch), innermost=branch)

    def begin(self, title: str, total: int, stored: int = 0) -> Bar:
        stage = self.stages.setdefault(title, StagePlan())
        stage.results += total
        stage.stored += stored
        stage.tasks += total - stored
        return super().begin(title, total, stored)

    def _estimate(self, title: str, job: Job, batch: int) -> Digest:
        """Add a job's cost to its stage, and return a stand-in for its result."""
        kind, cost = job.op.kind, job.op.cost
        arguments = job.arguments | (job.derived_arguments() if cost.stand_in else {})
        sizes = self.sizes.get(self.innermost) or next(iter(self.sizes.values()))
        rows = self._ids(arguments.get(cost.rows, ()))
        models = self._ids(arguments[cost.models]) if cost.models else rows
        frames = sum(sizes.session_frames.get(session, 0) for session in rows)
        work = Work(sizes, arguments, len(rows), len(models), frames, batch)

        dimensions = {**_usual_dimensions(work), **sizes.scoring.dimensions, **cost.dimensions(work)}
        stage = self.stages[title]
        for variable in kind.variables:
            values = math.prod(dimensions.get(name, 1) for name in variable.dimensions)
            stage.bytes += round(_VALUE_BYTES.get(variable.dtype, 8) * values)
        stage.files += 2 * len(kind.variables) + 2
        stage.memory = max(stage.memory, round(sizes.idle_bytes + cost.memory(sizes)))
        stage.core_hours += (_JOB_SECONDS + cost.seconds(work)) / 3600

        output = cost.stand_in(self.store, work) if cost.stand_in else Output()
        digest = self.store.hold(kind, output.arrays and kind.conform(output.arrays), job.attributes(output))
        self.results[job.key] = digest
        self.empty.add(digest)
        return digest

    def _ids(self, argument: Any) -> list[str]:
        """Return the sessions or models that an index, a piece, a table or an enrolment names."""
        if isinstance(argument, Digest):
            return ids_of(read_index(self.store, argument))
        if isinstance(argument, Mapping):
            return list(argument)
        return ids_of([argument] if isinstance(argument, Piece) else argument)


def _usual_dimensions(work: Work) -> dict[str, float]:
    sizes, design = work.sizes, work.sizes.design
    return {
        "session": work.rows,
        "model": work.models,
        "frame": work.frames,
        "component": design.ubm.components,
        "dimension": design.frontend.dimensions,
        **dict.fromkeys(("element", "value", "other"), sizes.elements),
    }
