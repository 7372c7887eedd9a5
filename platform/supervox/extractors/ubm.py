"""The universal background model (UBM): training it by EM, and sessions' Baum-Welch statistics under it."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, fields
from functools import partial

import numpy as np

from supervox.engine import BYTES_PER_SECOND, Bar, Cost, Engine, Job, Output, Sizes, derived, op, runs
from supervox.extractors.base import Sessions, Training
from supervox.frontend.features import FrontEnd
from supervox.models.em import PassReport, grow, maximise, sample_size
from supervox.models.gmm import Gmm, GmmStats
from supervox.models.supervectors import statistics_of
from supervox.storage import overlapped
from supervox.store import Digest, Parts, Piece, Store, kept, kinds, read_index, rows_of, select

_TASK_FRAMES = 150_000, 2_000_000
_MAX_READ = 100  # frames for each that is sampled; a large corpus gives only some of its parts


def train_ubm(training: Training, ids: Collection[str]) -> Digest:
    """Grow the UBM on a sample of these sessions' frames, then pass over all of them. Each pass is stored."""
    on, design = training.on, training.design
    features = select(training.sessions.features.parts, ids)
    shared = {"frontend": design.frontend, "variance_floor": design.ubm.variance_floor, "seed": design.seed}

    def size(piece: Piece) -> int:
        return sum(training.sessions.features.frames[session] for session in piece.ids)

    wanted = sample_size(design.ubm.components)
    sampled = features[:: max(1, sum(map(size, features)) // (_MAX_READ * wanted))]
    share = min(1.0, wanted / sum(map(size, sampled)))
    draws = enumerate(runs(sampled, size, *_TASK_FRAMES))
    jobs = [sample_frames(features=task, share=share, seed=[design.seed, number]) for number, task in draws]
    sample = on.index(tuple(Piece(part, ()) for part in on.run("UBM sample", jobs)))
    [grown] = on.run("UBM growth", [Job(grow_ubm, {"sample": sample, "components": design.ubm.components, **shared})])

    tasks = runs(features, size, *_TASK_FRAMES)
    index = on.index(features)

    def next_pass(ubm: Digest, bar: Bar) -> Job:
        moments = derived(lambda: on.reduce((partial(_moments, on.store, ubm, task) for task in tasks), bar.advance))
        return Job(em_pass, {"previous": ubm, "features": index, "moments": moments, **shared})

    return on.name("ubm", on.iterate("UBM passes", len(tasks), next_pass, design.ubm.passes, grown))


def collect_statistics(on: Engine, sessions: Sessions, ubm: Digest | None, ids: Collection[str]) -> Parts:
    """Return the table of these sessions' Baum-Welch statistics."""

    def compute(title: str, features: Parts) -> Parts:
        return on.map(title, lambda piece: accumulate(ubm=ubm, features=piece), features)

    return sessions.derive(on, "statistics", ubm, ids, compute)


@kept()
def load_ubm(store: Store, digest: Digest | None) -> Gmm:
    assert digest is not None
    return Gmm(**store.read(digest, ["weights", "means", "variances"]))


def _sample_values(sizes: Sizes) -> int:
    return sizes.design.frontend.dimensions * sample_size(sizes.design.ubm.components) if sizes.means else 0


_SAMPLE_COST = Cost(
    rows="features",
    seconds=lambda work: work.frames * 2 * work.sizes.design.frontend.dimensions / BYTES_PER_SECOND,
    dimensions=lambda work: {"frame": work.frames * work.arguments["share"]},
)
_GROWTH_COST = Cost(
    seconds=lambda work: 6 * sample_size(work.sizes.design.ubm.components) * work.sizes.posterior_seconds,
    memory=lambda sizes: 3 * 4 * _sample_values(sizes),
)
_PASS_COST = Cost(rows="features", seconds=lambda work: 1.15 * work.frames * work.sizes.posterior_seconds)
POSTERIORS_COST = Cost(
    rows="features",
    seconds=lambda work: work.frames * work.sizes.posterior_seconds + work.rows * work.sizes.read_seconds,
    memory=lambda sizes: sizes.part_bytes + 4 * 4 * sizes.part_rows * sizes.means,
)


@op(kinds.SAMPLE, _SAMPLE_COST)
def sample_frames(store: Store, *, features: Parts, share: float, seed: list[int]) -> Output:
    rng = np.random.default_rng(seed)
    sessions = (frames for rows in rows_of(store, features) for frames in rows["features"])
    return Output({"features": np.concatenate([frames[rng.random(len(frames)) < share] for frames in sessions])})


@op(kinds.UBM, _GROWTH_COST)
def grow_ubm(
    store: Store, *, sample: Digest, frontend: FrontEnd, components: int, variance_floor: float, seed: int
) -> Output:
    parts = overlapped(store.read, [piece.part for piece in read_index(store, sample)])
    frames = np.concatenate([part["features"] for part in parts], dtype=np.float32)
    return _output(*grow(frames, components, variance_floor, np.random.default_rng(seed)), passes=0)


@op(kinds.UBM, _PASS_COST)
def em_pass(
    store: Store,
    *,
    previous: Digest,
    features: Digest,
    frontend: FrontEnd,
    variance_floor: float,
    seed: int,
    moments: GmmStats,
) -> Output:
    history = store.read(previous, [member.name for member in fields(PassReport)])
    reports = [PassReport(*row) for row in zip(*history.values(), strict=True)]
    rng = np.random.default_rng([seed, len(reports)])
    gmm, report = maximise(load_ubm(store, previous), moments, variance_floor, rng)
    return _output(gmm, [*reports, report], passes=store.header(previous).summary["passes"] + 1)


@op(kinds.STATISTICS, POSTERIORS_COST)
def accumulate(store: Store, *, ubm: Digest | None, features: Piece) -> Output:
    return Output({"session": features.ids, **statistics_of(load_ubm(store, ubm), features.rows(store)["features"])})


def _moments(store: Store, ubm: Digest, features: Parts) -> GmmStats:
    return load_ubm(store, ubm).moments(np.concatenate(rows["features"].tolist()) for rows in rows_of(store, features))


def _output(gmm: Gmm, reports: Sequence[PassReport], passes: int) -> Output:
    history = {member.name: [getattr(report, member.name) for report in reports] for member in fields(PassReport)}
    return Output(asdict(gmm) | history, {"passes": passes})
