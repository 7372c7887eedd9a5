"""Fitting to the scatter of embeddings: centring, LDA, whitening and WCCN here, and PLDA in its back end."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import partial, reduce
from typing import Any

import numpy as np

from supervox.arrays import Array
from supervox.engine import Bar, Job, Output, derived, op, runs
from supervox.errors import SupervoxError
from supervox.extractors import Extractor, Training
from supervox.models.projection import Projection, ProjectionSettings
from supervox.models.scatter import Scatter
from supervox.spaces.space import load_space
from supervox.store import Blocks, Digest, Parts, Store, ids_of, kinds

_TASK_SESSIONS = 20_000, 200_000
_STEP_SESSIONS = 4096


def fit_to_scatter(
    training: Training, title: str, job: partial[Job], extractor: Extractor, space: Digest, speakers: Mapping[str, int]
) -> Digest:
    """Reduce sessions' points in a space to their `scatter`, and run a job on it. `speakers` numbers each one's."""
    on = training.on
    embeddings = extractor.extract(on, training.sessions, speakers)
    tasks = runs(embeddings, lambda piece: len(piece.ids), *_TASK_SESSIONS)
    index = on.index(embeddings)

    def numbers(parts: Parts) -> Array:
        return np.array([speakers[session] for session in ids_of(parts)])

    def fitting(bar: Bar) -> Job:
        calls = (partial(_scatter, on.store, space, task, numbers(task)) for task in tasks)
        scatter = derived(lambda: on.reduce(calls, bar.advance))
        return job(space=space, embeddings=index, speakers=numbers(embeddings), scatter=scatter)

    return on.fit(title, len(tasks), fitting)


def require_spread(scatter: Scatter, *, within_speakers: bool) -> Scatter:
    spread = (scatter.within if within_speakers else scatter.total).trace()
    if not spread > 1e-10 * scatter.squares.trace() / scatter.counts.sum():
        where = " within each speaker" if within_speakers else ""
        raise SupervoxError(f"The background's embeddings are all alike{where}")
    return scatter


@op(kinds.PROJECTION)
def fit_projection(_store: Store, /, *, projection: ProjectionSettings, scatter: Scatter, **_points: Any) -> Output:
    varied = require_spread(scatter, within_speakers=projection.needs_speakers)
    return Output(asdict(Projection.fit(varied, projection)))


@op(kinds.PROJECTION)
def recentre(store: Store, /, *, projection: Digest, scatter: Scatter, **_points: Any) -> Output:
    return Output(store.read(projection) | {"mean": scatter.mean})


def _scatter(store: Store, space: Digest, embeddings: Parts, speakers: Array) -> Scatter:
    def terms() -> Iterator[Scatter]:
        first = 0
        for vectors in map(load_space(store, space).vectors, Blocks(store, embeddings, _STEP_SESSIONS)):
            yield Scatter.of(vectors, speakers[first : first + len(vectors)])
            first += len(vectors)

    return reduce(operator.add, terms())
