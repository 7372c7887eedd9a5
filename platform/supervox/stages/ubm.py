"""Train a UBM: grow it on a sample, then pass over all frames. Each pass is a reduction, and is stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields
from functools import partial

import numpy as np

from supervox.frontend.features import FrontEnd
from supervox.models.em import PassReport, grow, maximise, sample_size
from supervox.models.gmm import Gmm, Moments
from supervox.recipes.design import UbmSettings
from supervox.stages.batching import runs
from supervox.stages.job import Job, Output, derived, stage
from supervox.stages.loading import load_ubm
from supervox.stages.passes import run_passes
from supervox.stages.runner import Runner
from supervox.storage.overlap import overlapped
from supervox.store.kinds import SAMPLE, UBM
from supervox.store.parts import Parts, Piece, read_index, rows_of
from supervox.store.store import Digest, Store

_TASK_FRAMES = 150_000, 2_000_000
_MAX_READ = 100  # frames for each that is sampled; a large corpus gives only some of its parts


def train_ubm(
    runner: Runner, features: Parts, frames: Mapping[str, int], frontend: FrontEnd, settings: UbmSettings, seed: int
) -> Digest:
    def size(piece: Piece) -> int:
        return sum(frames[session] for session in piece.ids)

    tasks, wanted = runs(features, size, *_TASK_FRAMES), sample_size(settings.components)
    sampled = features[:: max(1, sum(map(size, features)) // (_MAX_READ * wanted))]
    share, draws = min(1.0, wanted / sum(map(size, sampled))), enumerate(runs(sampled, size, *_TASK_FRAMES))
    sample = runner.map(
        "UBM sample", [sample_frames(features=task, share=share, seed=[seed, at]) for at, task in draws]
    )
    floor, data = settings.variance_floor, runner.index(features)
    growth = grow_ubm(
        sample=runner.index(tuple(Piece(part, ()) for part in sample)),
        frontend=frontend,
        components=settings.components,
        variance_floor=floor,
        seed=seed,
    )
    [ubm] = runner.map("UBM growth", [growth])

    def next_pass(ubm: Digest, advance: Callable[[], None]) -> Job:
        calls = (partial(_moments, runner.store, ubm, task) for task in tasks)
        moments = derived(lambda: runner.pool.reduce(calls, advance))
        return em_pass(previous=ubm, features=data, frontend=frontend, variance_floor=floor, seed=seed, moments=moments)

    return runner.name("ubm", run_passes(runner, "UBM passes", ubm, settings.passes, len(tasks), next_pass))


@stage(SAMPLE)
def sample_frames(store: Store, *, features: Parts, share: float, seed: list[int]) -> Output:
    rng = np.random.default_rng(seed)
    drawn = [
        session[rng.random(len(session)) < share] for rows in rows_of(store, features) for session in rows["features"]
    ]
    return Output({"features": np.concatenate(drawn)})


@stage(UBM)
def grow_ubm(
    store: Store, *, sample: Digest, frontend: FrontEnd, components: int, variance_floor: float, seed: int
) -> Output:
    parts = [piece.part for piece in read_index(store, sample)]
    frames = np.concatenate([each["features"] for each in overlapped(store.read, parts)], dtype=np.float32)
    return _output(*grow(frames, components, variance_floor, np.random.default_rng(seed)), passes=0)


@stage(UBM)
def em_pass(
    store: Store,
    *,
    previous: Digest,
    features: Digest,
    frontend: FrontEnd,
    variance_floor: float,
    seed: int,
    moments: Moments,
) -> Output:
    history = store.read(previous, [each.name for each in fields(PassReport)])
    reports = [PassReport(*row) for row in zip(*history.values(), strict=True)]
    gmm, report = maximise(
        load_ubm(store, previous), moments, variance_floor, np.random.default_rng([seed, len(reports)])
    )
    return _output(gmm, [*reports, report], passes=store.header(previous).summary["passes"] + 1)


def _moments(store: Store, ubm: Digest, features: Parts) -> Moments:
    return load_ubm(store, ubm).moments(np.concatenate(rows["features"].tolist()) for rows in rows_of(store, features))


def _output(gmm: Gmm, reports: Sequence[PassReport], passes: int) -> Output:
    history = {each.name: [getattr(report, each.name) for report in reports] for each in fields(PassReport)}
    return Output(asdict(gmm) | history, {"passes": passes})
