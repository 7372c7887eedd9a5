"""Train an i-vector extractor or ISV's subspace by EM, and apply either. Each pass is a reduction, and is stored."""

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np

from supervox.arrays import Rows, concatenate, take
from supervox.models.factors import FactorMoments, Factors, about_speaker
from supervox.stages.batching import runs
from supervox.stages.enrolment import Enrolment, blocks_of_sessions
from supervox.stages.job import Job, Output, derived, stage
from supervox.stages.loading import load_encoder, load_factors, load_ubm
from supervox.stages.passes import run_passes
from supervox.stages.runner import Runner
from supervox.store.kinds import EMBEDDINGS, FACTORS, STATISTICS
from supervox.store.parts import Blocks, Parts, ids_of
from supervox.store.store import Digest, Store

_TASK_SESSIONS = 600, 8000
_TASKS = 64  # each returns a matrix for every component
_STEP_SESSIONS = 256


def train_factors(
    runner: Runner,
    title: str,
    statistics: Parts,
    ubm: Digest,
    rank: int,
    passes: int,
    seed: int,
    relevance: float | None,
) -> Digest:
    """`relevance` marks a subspace of session variability, and is kept for applying it."""
    tasks, data = runs(statistics, lambda piece: len(piece.ids), *_TASK_SESSIONS, _TASKS), runner.index(statistics)
    [first] = runner.map(f"{title} start", [start_factors(ubm=ubm, rank=rank, seed=seed)])

    def next_pass(previous: Digest, advance: Callable[[], None]) -> Job:
        calls = (partial(_moments, runner.store, previous, task) for task in tasks)
        moments = derived(lambda: runner.pool.reduce(calls, advance))
        return factor_pass(previous=previous, ubm=ubm, statistics=data, relevance=relevance, moments=moments)

    return run_passes(runner, f"{title} passes", first, passes, len(tasks), next_pass)


def centre_on_speakers(runner: Runner, speakers: Enrolment, statistics: Parts, relevance: float) -> Parts:
    blocks = list(blocks_of_sessions(speakers, statistics))
    jobs = [remove_speakers(enrolment=some, statistics=rows, relevance=relevance) for some, rows in blocks]
    return runner.map_rows("ISV statistics", jobs, [ids_of(rows) for _, rows in blocks])


def refine_statistics(
    runner: Runner, title: str, statistics: Parts, ubm: Digest, extractor: Digest | None, isv: Digest | None
) -> Parts:
    """I-vectors, or statistics without session variability, part for part."""
    jobs = [
        extract_ivectors(ubm=ubm, extractor=extractor, statistics=(piece,))
        if extractor
        else compensate(ubm=ubm, isv=isv, statistics=(piece,))
        for piece in statistics
    ]
    return runner.map_rows(title, jobs, [piece.ids for piece in statistics])


@stage(FACTORS)
def start_factors(store: Store, *, ubm: Digest, rank: int, seed: int) -> Output:
    return Output({"loadings": Factors.start(load_ubm(store, ubm), rank, seed).loadings, "log_ratio": []})


@stage(FACTORS)
def factor_pass(
    store: Store, *, previous: Digest, ubm: Digest, statistics: Digest, relevance: float | None, moments: FactorMoments
) -> Output:
    history = np.append(store.read(previous, ["log_ratio"])["log_ratio"], moments.log_ratio / moments.frames)
    return Output({"loadings": load_factors(store, previous).maximise(moments).loadings, "log_ratio": history})


@stage(STATISTICS)
def remove_speakers(store: Store, *, enrolment: Enrolment, statistics: Parts, relevance: float) -> Output:
    rows, place = concatenate(Blocks(store, statistics)), {name: at for at, name in enumerate(ids_of(statistics))}
    centred = np.empty_like(rows["centred"])
    for speaker in enrolment.values():
        own = [place[name] for name in speaker.sessions]
        centred[own] = about_speaker(rows["count"][own], rows["centred"][own], relevance)
    return Output(rows | {"centred": centred})


@stage(EMBEDDINGS)
def extract_ivectors(store: Store, *, ubm: Digest, extractor: Digest | None, statistics: Parts) -> Output:
    return _refined(store, statistics, ubm=ubm, extractor=extractor)


@stage(STATISTICS)
def compensate(store: Store, *, ubm: Digest, isv: Digest | None, statistics: Parts) -> Output:
    return _refined(store, statistics, ubm=ubm, isv=isv)


def _refined(store: Store, statistics: Parts, **pieces: Digest | None) -> Output:
    rows = concatenate(map(load_encoder(store, pieces).refine, _steps(store, statistics)))
    return Output({"session": ids_of(statistics), **rows})


def _moments(store: Store, factors: Digest, statistics: Parts) -> FactorMoments:
    model = load_factors(store, factors)
    return reduce(operator.add, (model.moments(rows["count"], rows["centred"]) for rows in _steps(store, statistics)))


def _steps(store: Store, statistics: Parts) -> Iterator[Rows]:
    """A session needs a matrix of its own, so a large part is taken a little at a time."""
    for block in Blocks(store, statistics):
        for first in range(0, len(block["count"]), _STEP_SESSIONS):
            yield take(block, slice(first, first + _STEP_SESSIONS))
