"""Train NAP. Each round of the search is two reductions over the background's statistics or embeddings.

A background whose vectors fit one worker is searched there, in one task.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from supervox import devices
from supervox.arrays import Array
from supervox.cluster.task import RecomputedError
from supervox.errors import SupervoxError
from supervox.models.nap import PairWeights, Search, search_whole
from supervox.stages.batching import runs
from supervox.stages.costs import MAX_WHOLE_BYTES
from supervox.stages.job import Output, derived, stage
from supervox.stages.loading import load_space
from supervox.stages.runner import Runner
from supervox.store.kinds import NAP
from supervox.store.parts import Blocks, Parts, ids_of
from supervox.store.store import Digest, Store

_TASK_SESSIONS = 300, 2000
_TASKS = 48  # each returns megabytes for a fraction of a second's work
_USUAL_ROUNDS = 6  # for the time left; the search ends when it settles


def train_nap(
    runner: Runner,
    statistics: Parts,
    pairs: PairWeights,
    space: Digest,
    rank: int,
    seed: int,
    size: int,
) -> Digest:
    """In a `space` that is still without NAP, projection and unit length, and whose vectors have this `size`."""
    whole = 4 * size * len(ids_of(statistics)) <= MAX_WHOLE_BYTES
    tasks = runs(statistics, lambda piece: len(piece.ids), *_TASK_SESSIONS, _TASKS)
    firsts = [0, *accumulate(len(ids_of(task)) for task in tasks)]
    rows = [_Rows(runner.store, task, space, first) for task, first in zip(tasks, firsts, strict=False)]
    pool = runner.pool

    def search() -> Any:
        if whole:
            return pool.submit(
                partial(_search_whole, _Rows(runner.store, statistics, space, 0), size, pairs, rank, seed)
            )
        state: Any = pool.submit(partial(Search.start, pairs, rank, seed))
        while not pool.submit(partial(getattr, state, "finished")).result():
            weights: Any = pool.submit(partial(getattr, state, "weights"))
            total: Any = pool.reduce((partial(_weighted_sum, each, weights) for each in rows), bar.advance_short_of_end)
            block: Any = pool.submit_once(partial(Search.orthonormalise, state, total))
            coordinates: Any = pool.reduce(
                (partial(_coordinates, each, block) for each in rows), bar.advance_short_of_end
            )
            state = pool.submit(partial(_extend, state, total, block, coordinates))
        return state

    job = find_nuisance(
        statistics=runner.index(statistics),
        pairs=pairs,
        space=space,
        rank=rank,
        seed=seed,
        search=derived(search),
    )
    steps = 1 if whole else 2 * _USUAL_ROUNDS * len(tasks)
    bar = runner.begin("NAP", steps, steps if runner.find(job) else 0)
    nap = Retrying(retry=retry_if_exception_type(RecomputedError), stop=stop_after_attempt(3), reraise=True)(
        runner.run, job
    )
    bar.finish()
    return runner.name("nap", nap)


@stage(NAP, version=3)
def find_nuisance(
    _store: Store,
    *,
    statistics: Digest,
    pairs: PairWeights,
    space: Digest,
    rank: int,
    seed: int,
    search: Search,
) -> Output:
    if not search.settled:
        raise SupervoxError("The search for NAP's directions did not settle. Give weight -1 to fewer pairs")
    directions, eigenvalues = search.solution()
    if len(directions) < rank:
        raise SupervoxError(
            f"nap.rank is {rank}, but its pairs of sessions give only {len(directions)} directions of nuisance. "
            "Lower it, give weight -1 to fewer pairs, or look for copies among the background's audio"
        )
    return Output({"direction": directions, "eigenvalue": eigenvalues})


@dataclass(frozen=True)
class _Rows:
    """Consecutive rows of the matrix of vectors, made a block at a time."""

    store: Store
    statistics: Parts
    space: Digest
    first: int

    def __iter__(self) -> Iterator[tuple[slice, Array]]:
        first = self.first
        for vectors in map(load_space(self.store, self.space).vectors, Blocks(self.store, self.statistics)):
            yield slice(first, first := first + len(vectors)), vectors


def _search_whole(rows: _Rows, size: int, pairs: PairWeights, rank: int, seed: int) -> Search:
    vectors = np.empty((len(ids_of(rows.statistics)), size), np.float32)
    for span, block in rows:
        vectors[span] = block
    return search_whole(vectors, pairs, rank, seed)


def _weighted_sum(rows: _Rows, weights: Array) -> Array:
    total = np.zeros(())
    for span, vectors in rows:
        total = total + devices.product(weights[span].T, vectors)
    return total


def _coordinates(rows: _Rows, block: Array) -> list[Array]:
    """A list, so that the reduction joins instead of adding."""
    return [devices.product(vectors, block.T) for _, vectors in rows]


def _extend(search: Search, image: Array, block: Array, coordinates: list[Array]) -> Search:
    return search.extend(image, block, np.concatenate(coordinates))
