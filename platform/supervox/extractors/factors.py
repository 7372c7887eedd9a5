"""Factor analysis of Baum-Welch statistics, which i-vectors and ISV share. Each pass of EM is stored."""

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from supervox import devices
from supervox.arrays import Rows, concatenate, take
from supervox.engine import FLOPS, PART_ROWS, Bar, Cost, Job, Output, Sizes, Work, derived, op, runs
from supervox.extractors.base import Training
from supervox.extractors.ubm import load_ubm
from supervox.models.factors import FactorMoments, Factors
from supervox.recipes import FactorSettings
from supervox.store import Blocks, Digest, Parts, Store, ids_of, kept, kinds

_TASK_SESSIONS = 600, 8000
_TASKS = 64  # each returns a matrix for every component
_STEP_SESSIONS = 256


def train_factors(
    training: Training,
    title: str,
    statistics: Parts,
    ubm: Digest | None,
    settings: FactorSettings,
    relevance: float | None = None,
) -> Digest:
    """Train a subspace. A `relevance` marks it as one of session variability, and is kept for applying it."""
    on = training.on
    tasks = runs(statistics, lambda piece: len(piece.ids), *_TASK_SESSIONS, _TASKS)
    index = on.index(statistics)
    [first] = on.run(f"{title} start", [start_factors(ubm=ubm, rank=settings.rank, seed=training.design.seed)])

    def next_pass(previous: Digest, bar: Bar) -> Job:
        calls = (partial(_moments, on.store, previous, task) for task in tasks)
        moments = derived(lambda: on.reduce(calls, bar.advance))
        return factor_pass(previous=previous, ubm=ubm, statistics=index, relevance=relevance, moments=moments)

    return on.iterate(f"{title} passes", len(tasks), next_pass, settings.passes, first)


def load_factors(store: Store, digest: Digest | None) -> Factors:
    return _kept_factors(store, digest, devices.current())


def refined(store: Store, statistics: Parts, refine: Callable[[Rows], Rows]) -> Output:
    """Lay out what `refine` makes of the sessions' statistics as one part."""
    return Output({"session": ids_of(statistics), **concatenate(map(refine, _steps(store, statistics)))})


@kept(2)
def _kept_factors(store: Store, digest: Any, _device: devices.Device) -> Factors:
    """They are kept for the worker's next task, since their products cost as much as a hundred sessions."""
    ubm = load_ubm(store, store.header(digest).parents["ubm"])
    return Factors(ubm, store.read(digest, ["loadings"])["loadings"])


def _rank(sizes: Sizes) -> int:
    """A design has an i-vector extractor or ISV's subspace, but never both."""
    extractor = sizes.design.extractor
    return sizes.elements if extractor.kind is kinds.FACTORS else sizes.design.isv.rank


def _seconds(work: Work) -> float:
    rank, sizes = _rank(work.sizes), work.sizes
    return work.rows * rank * (sizes.design.ubm.components * rank + 2 * sizes.means + 2 * rank**2) / FLOPS


def _model_bytes(sizes: Sizes) -> float:
    return 4 * _rank(sizes) * (sizes.design.ubm.components * _rank(sizes) / 2 + sizes.means)


def _step_bytes(sizes: Sizes) -> float:
    return 4 * PART_ROWS * (_rank(sizes) ** 2 + 3 * sizes.means) if _rank(sizes) else 0


FACTORS_COST = Cost(
    rows="statistics", seconds=_seconds, memory=lambda sizes: 2 * _model_bytes(sizes) + _step_bytes(sizes)
)
_START_COST = Cost(dimensions=lambda work: {"factor": _rank(work.sizes)})
_PASS_COST = Cost(
    rows="statistics",
    seconds=lambda work: 2 * _seconds(work),
    # Two models are kept, and up to eight tasks' sums wait to be added.
    memory=lambda sizes: 12 * _model_bytes(sizes) + _step_bytes(sizes),
    dimensions=_START_COST.dimensions,
)


@op(kinds.FACTORS, _START_COST)
def start_factors(store: Store, *, ubm: Digest | None, rank: int, seed: int) -> Output:
    return Output({"loadings": Factors.start(load_ubm(store, ubm), rank, seed).loadings, "log_ratio": []})


@op(kinds.FACTORS, _PASS_COST)
def factor_pass(
    store: Store,
    *,
    previous: Digest,
    ubm: Digest | None,
    statistics: Digest,
    relevance: float | None,
    moments: FactorMoments,
) -> Output:
    history = np.append(store.read(previous, ["log_ratio"])["log_ratio"], moments.log_ratio / moments.frames)
    return Output({"loadings": load_factors(store, previous).maximise(moments).loadings, "log_ratio": history})


def _moments(store: Store, factors: Digest, statistics: Parts) -> FactorMoments:
    model = load_factors(store, factors)
    return reduce(operator.add, (model.moments(rows["count"], rows["centred"]) for rows in _steps(store, statistics)))


def _steps(store: Store, statistics: Parts) -> Iterator[Rows]:
    """A session needs a matrix of its own, so a large part is taken a little at a time."""
    for block in Blocks(store, statistics):
        for first in range(0, len(block["count"]), _STEP_SESSIONS):
            yield take(block, slice(first, first + _STEP_SESSIONS))
