"""Train a projection or PLDA. Each is one reduction of embeddings to their scatter, and then a small job."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from supervox.arrays import Array
from supervox.errors import SupervoxError
from supervox.models.plda import Plda
from supervox.models.projection import Projection, ProjectionSettings
from supervox.models.scatter import Scatter
from supervox.stages.batching import runs
from supervox.stages.job import Job, Output, derived, stage
from supervox.stages.loading import load_plda, load_space
from supervox.stages.runner import Runner
from supervox.store.kinds import PLDA, PROJECTION
from supervox.store.parts import Blocks, Parts, ids_of
from supervox.store.store import Digest, Store

_TASK_SESSIONS = 20_000, 200_000
_STEP_SESSIONS = 4096


@dataclass(frozen=True, eq=False)
class Points:
    """Embeddings as they lie in a space, with the number of each session's speaker."""

    runner: Runner
    space: Digest
    embeddings: Parts
    speakers: Mapping[str, int]

    def fit(self, title: str, job: partial[Job]) -> Digest:
        tasks = runs(self.embeddings, lambda piece: len(piece.ids), *_TASK_SESSIONS)
        calls = (partial(_scatter, self.runner.store, self.space, task, self._numbers(task)) for task in tasks)
        fitting = job(
            space=self.space,
            embeddings=self.runner.index(self.embeddings),
            speakers=self._numbers(self.embeddings),
            scatter=derived(lambda: self.runner.pool.reduce(calls, bar.advance)),
        )
        bar = self.runner.begin(title, len(tasks), len(tasks) if self.runner.find(fitting) else 0)
        return self.runner.run(fitting)

    def _numbers(self, parts: Parts) -> Array:
        return np.array([self.speakers[name] for name in ids_of(parts)])


@stage(PROJECTION)
def fit_projection(_store: Store, /, *, projection: ProjectionSettings, scatter: Scatter, **_points: Any) -> Output:
    return Output(asdict(Projection.fit(_varied(scatter, within=projection.needs_speakers), projection)))


@stage(PROJECTION)
def recentre(store: Store, /, *, projection: Digest, scatter: Scatter, **_points: Any) -> Output:
    return Output(store.read(projection) | {"mean": scatter.mean})


@stage(PLDA)
def fit_plda(_store: Store, /, *, passes: int, smoothing: float, scatter: Scatter, **_points: Any) -> Output:
    return Output(asdict(Plda.fit(_varied(scatter, within=True), passes, smoothing)))


@stage(PLDA)
def adapt_plda(store: Store, /, *, plda: Digest, within_share: float, scatter: Scatter, **_points: Any) -> Output:
    return Output(asdict(load_plda(store, plda).adapted(scatter, within_share)))


def _scatter(store: Store, space: Digest, embeddings: Parts, speakers: Array) -> Scatter:
    def terms() -> Iterator[Scatter]:
        first = 0
        for vectors in map(load_space(store, space).vectors, Blocks(store, embeddings, _STEP_SESSIONS)):
            yield Scatter.of(vectors, speakers[first : (first := first + len(vectors))])

    return reduce(operator.add, terms())


def _varied(scatter: Scatter, *, within: bool) -> Scatter:
    spread, size = (scatter.within if within else scatter.total).trace(), scatter.squares.trace() / scatter.counts.sum()
    if not spread > 1e-10 * size:
        raise SupervoxError(f"The background's embeddings are all alike{' within each speaker' * within}")
    return scatter
