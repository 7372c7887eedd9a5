"""A run that computes and writes nothing, to learn what the real one would do.

The pipeline itself is played through. What the store lacks gets a made-up digest, so that all that
follows from it is found to be missing too, and the few things that the driver reads get stand-ins.
"""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from supervox.corpus.audio.decoding import read_header
from supervox.errors import AudioError
from supervox.hashing import sha256
from supervox.stages.costs import Sizes, bytes_of, memory_by_stage, seconds_of
from supervox.stages.job import Job
from supervox.stages.progress import Bar
from supervox.stages.runner import Reader, Runner, jobs_per_task
from supervox.storage.files import Location, cause
from supervox.storage.overlap import overlapped
from supervox.store.kinds import ATOMS, FEATURES
from supervox.store.parts import Piece, ids_of, read_index
from supervox.store.store import Digest

SPEECH_SHARE = 0.6
"""Of a session whose features are not stored yet."""

_MAX_DIGESTED_BYTES = 2 << 30
_ROWS = "enrolment", "tests", "models", "segments", "features", "statistics"  # the first of these gives a job's rows


@dataclass
class Step:
    """One stage, over all branches. Costs are of what is not stored."""

    results: int = 0
    stored: int = 0
    tasks: int = 0
    bytes: int = 0
    files: int = 0
    memory: int = 0
    seconds: float = 0


@dataclass(eq=False)
class Notes:
    sizes: dict[str, Sizes] = field(default_factory=dict)  # by the branch's label
    steps: dict[str, Step] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # by the file's digest
    frames: dict[str, int] = field(default_factory=dict)
    made_up: set[Digest] = field(default_factory=set)
    titles: dict[str, str] = field(default_factory=dict)  # the stage that each branch is in
    lock: threading.RLock = field(default_factory=threading.RLock)


@dataclass(frozen=True, eq=False)
class Rehearsal(Runner):
    """Its store must be a scratch one that reads through to the real one."""

    notes: Notes = field(default_factory=Notes)

    def expect(self, sizes: Mapping[str, Sizes]) -> None:
        self.notes.sizes = dict(sizes)

    def has(self, digest: Digest) -> bool:
        return digest not in self.notes.made_up

    def adopt(self, digest: Digest) -> None:
        pass

    def without_lenders(self) -> Runner:
        return self

    def begin(self, title: str, total: int, stored: int = 0) -> Bar:
        with self.notes.lock:
            self.notes.titles[self.branch], step = title, self.notes.steps.setdefault(title, Step())
            step.results, step.stored, step.tasks = (
                step.results + total,
                step.stored + stored,
                step.tasks + total - stored,
            )
        return Bar(title, total, stored, self.progress)

    def map_and_read[T](self, title: str, jobs: Sequence[Job], read: Reader[T]) -> list[tuple[Digest, T]]:
        found = overlapped(self.find, jobs)
        missing = [job for job, digest in zip(jobs, found, strict=True) if digest is None]
        self.begin(title, len(jobs), len(jobs) - len(missing))
        with self.notes.lock:
            self.notes.steps[title].tasks -= len(missing) + len(missing) // -jobs_per_task(len(jobs))
        unread = sum(size for job in missing if job.stage.name == "digest_files" for _, size in job.made()["files"])
        digests = [digest or self._pretend(job, unread) for job, digest in zip(jobs, found, strict=True)]
        for job, digest in zip(jobs, digests, strict=True):
            if job.stage.name == "digest_files":
                files = self.store.read(digest)
                self.notes.seconds.update(zip(files["sha256"].tolist(), files["seconds"].tolist(), strict=True))
            elif job.stage.kind is FEATURES:
                self.notes.frames.update(self.store.header(digest).summary["frames"])
        return [(digest, read(self.store, digest)) for digest in digests]

    def run(self, job: Job) -> Digest:
        return self.find(job) or self._pretend(job)

    def find(self, job: Job) -> Digest | None:
        """Work that two branches share is counted once."""
        return Digest(job.key) if job.key in self.notes.made_up else super().find(job)

    def _pretend(self, job: Job, unread: int = 0) -> Digest:
        arguments, name = job.arguments, job.stage.name
        summary: dict[str, Any] = {"atoms": 0}
        if name == "digest_files":
            return self._pretend_digests(job, unread)
        if job.stage.kind is FEATURES:
            seconds = {each.session: each.length(self.notes.seconds[each.file]) for each in arguments["segments"]}
            rate = SPEECH_SHARE * 1000 / arguments["frontend"].shift_ms
            self.notes.frames.update(frames := {session: round(rate * each) for session, each in seconds.items()})
            summary = {"frames": frames, "problems": {}}
        self._charge(job)
        if job.stage.kind not in (FEATURES, ATOMS):
            self.notes.made_up.add(digest := Digest(job.key))
            return digest
        nothing = {each.name: np.empty([0] * len(each.dimensions)) for each in job.stage.kind.variables}
        return self._keep(job, nothing, summary | {"key": job.key})

    def _pretend_digests(self, job: Job, unread: int) -> Digest:
        """A few new files are read, or the stored work on their neighbours would go unseen. Of many, only headers."""
        files = job.made()["files"]
        self._charge(job, sum(size for _, size in files))
        if unread <= _MAX_DIGESTED_BYTES:
            return self.run_here(job)
        digests, seconds, problems = zip(*overlapped(_glance, [location for location, _ in files]), strict=True)
        return self._keep(job, {"sha256": digests, "seconds": seconds, "problem": problems}, {})

    def _keep(self, job: Job, arrays: dict[str, Any], summary: dict[str, Any]) -> Digest:
        return self.store.put(job.stage.kind, arrays, {"summary": summary}, job.key)

    def _charge(self, job: Job, read: int = 0) -> None:
        notes, name, arguments = self.notes, job.stage.name, job.arguments
        labels = [label for label in notes.sizes if f".{self.branch}".endswith(f".{label}")]
        sizes = notes.sizes[max(labels, key=len, default=next(iter(notes.sizes)))]
        if "frontend" in arguments:
            sizes = replace(sizes, design=sizes.design.model_copy(update={"frontend": arguments["frontend"]}))
        ids = {role: self._ids(value) for role, value in arguments.items() if role in _ROWS}
        rows = next((ids[role] for role in _ROWS if role in ids), [])
        frames = sum(notes.frames.get(each, 0) for each in ids.get("features", rows))
        if name == "z_moments":
            frames = (
                len(rows) * sum(notes.frames.values()) // max(len(notes.frames), 1) if sizes.design.scores_frames else 0
            )
        if name == "gram_rows":
            rows = list(read_index(self.store, arguments["negatives"])[arguments["part"]].ids)
        models = len(ids.get("models", rows))
        trials = arguments["pairs"].shape[1] if name.endswith("_pairs") else models * len(rows)
        atoms = min(
            frames * sizes.design.frontend.shift_ms / 1000 / sizes.design.sparse.atoms.seconds,
            models * sizes.design.sparse.atoms.most,
        )
        known = {"session": len(rows), "model": models, "trial": trials, "atom": atoms}
        memory = memory_by_stage(sizes)
        with notes.lock:
            step = notes.steps[notes.titles[self.branch]]
            step.bytes += bytes_of(job.stage.kind, sizes, known | {"frame": frames * arguments.get("share", 1)})
            step.files += 2 * len(job.stage.kind.variables) + 2
            step.memory = max(step.memory, memory.get("score" if name.startswith("score") else name, memory[""]))
            step.seconds += seconds_of(name, sizes, len(rows), frames, trials) + read / 500e6

    def _ids(self, value: Any) -> list[str]:
        """The sessions or models that an argument of any stage names."""
        if isinstance(value, Digest | Piece):
            return ids_of(read_index(self.store, value) if isinstance(value, Digest) else [value])
        if isinstance(value, Mapping):
            return list(value.get("id", value) if isinstance(value.get("id"), np.ndarray) else value)
        return [name for each in value for name in (each.ids if isinstance(each, Piece) else [each.session])]


def _glance(location: Location) -> tuple[str, float, str]:
    try:
        with location.open(1 << 16) as file:
            return sha256(location.url.encode()), read_header(file).seconds, ""
    except (AudioError, OSError) as error:
        return "", 0, cause(error) if isinstance(error, OSError) else str(error)
