"""The engine of `System`: the same jobs as on a cluster, run in this process, with their results in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from supervox.engine.base import Engine, Reader
from supervox.engine.ops import Job
from supervox.store import Digest, MemoryStore, Parts, Piece


@dataclass(frozen=True, eq=False, kw_only=True)
class InlineEngine(Engine):
    """It is cheap to make, and keeps some results until it is dropped, so each request gets its own."""

    store: MemoryStore
    mapped: dict[object, Piece] = field(default_factory=dict)
    indexed: list[Parts] = field(default_factory=list)
    """An index names its parts only as text, which would not keep them in memory."""

    def run_and_read[T](self, title: str, jobs: Sequence[Job], read: Reader[T]) -> list[tuple[Digest, T]]:
        return [(digest, read(self.store, digest)) for digest in map(self.write, jobs)]

    def write(self, job: Job) -> Digest:
        return job.write(self.store, **job.derived_arguments())

    def map(self, title: str, job: Callable[[Piece], Job], table: Parts) -> Parts:
        """Branches that have a UBM in common share its statistics."""
        return tuple(self._once(job(piece), piece.ids) for piece in table)

    def cut[T](
        self, items: Sequence[T], name: Callable[[T], str], size: Callable[[T], float], usual: float
    ) -> list[tuple[T, ...]]:
        """One process gains nothing from several jobs."""
        return [tuple(items)] if items else []

    def index(self, table: Parts) -> Digest:
        """A gallery keeps one index, so that what has been built from it is found again."""
        self.indexed.append(table)
        indexes: dict[object, Digest] = self.store.loaded_from(table[0].part)
        key = tuple((*map(str, piece.layers), piece.ids) for piece in table)
        if key not in indexes:
            indexes[key] = super().index(table)
        return indexes[key]

    def name_table(self, name: str, table: Parts) -> None:
        """Nothing outlives the request, so nothing needs a name."""

    def _once(self, job: Job, ids: tuple[str, ...]) -> Piece:
        key = job.op, *job.arguments.values()
        if key not in self.mapped:
            self.mapped[key] = Piece(self.write(job), ids)
        return self.mapped[key]
