"""What every back end's enrolment shares: blocks of models, and their pooled statistics."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array, Rows, ragged
from supervox.errors import SupervoxError, listing
from supervox.stages.batching import PART_ROWS, cut
from supervox.stages.features import Features
from supervox.stages.job import Job
from supervox.stages.runner import Runner
from supervox.store.parts import Parts, rows_of, select
from supervox.store.store import Store
from supervox.systems.encoder import pool
from supervox.systems.interface import STRANGER, UnusableRowsError

_PART_FRAMES = 300_000


@dataclass(frozen=True)
class Model:
    sessions: tuple[str, ...]
    speaker: int = STRANGER


type Enrolment = Mapping[str, Model]


def sessions_of(enrolment: Enrolment) -> set[str]:
    return {session for model in enrolment.values() for session in model.sessions}


def map_models(
    runner: Runner, title: str, job: Callable[..., Job], enrolment: Enrolment, statistics: Parts, weight: int = 1
) -> Parts:
    """Run a job for each part of the models, with its `enrolment` and the `statistics` that it needs.

    A model counts as `weight` rows.
    """
    blocks = list(_blocks(enrolment, statistics, lambda _: weight, PART_ROWS))
    jobs = [job(enrolment=models, statistics=rows) for models, rows in blocks]
    return runner.map_rows(title, jobs, [list(models) for models, _ in blocks])


def map_models_of_frames(
    runner: Runner, title: str, job: Callable[..., Job], enrolment: Enrolment, features: Features
) -> Parts:
    """Likewise with `features`, for a back end that needs the frames themselves."""

    def frames(model: Model) -> int:
        return max(sum(features.frames[session] for session in model.sessions), _PART_FRAMES // PART_ROWS)

    blocks = list(_blocks(enrolment, features.parts, frames, _PART_FRAMES))
    jobs = [job(enrolment=models, features=rows) for models, rows in blocks]
    return runner.map_rows(title, jobs, [list(models) for models, _ in blocks])


def blocks_of_sessions(enrolment: Enrolment, parts: Parts) -> Iterator[tuple[Enrolment, Parts]]:
    """Whole models with their rows, for a job that holds all those rows at once."""
    return _blocks(enrolment, parts, lambda model: len(model.sessions), PART_ROWS / 2)


def _blocks(
    enrolment: Enrolment, parts: Parts, size: Callable[[Model], float], usual: float
) -> Iterator[tuple[Enrolment, Parts]]:
    piece_of = {session: at for at, piece in enumerate(parts) for session in piece.ids}
    for names in cut(sorted(enrolment), "model:{}".format, lambda name: size(enrolment[name]), usual):
        models = {name: enrolment[name] for name in names}
        sessions = sessions_of(models)
        yield models, select([parts[at] for at in sorted({piece_of[each] for each in sessions})], sessions)


def join_frames(store: Store, enrolment: Enrolment, features: Parts) -> Rows:
    """One row per model: its sessions' frames, one session after another."""
    frames: dict[str, Array] = {}
    for piece, rows in zip(features, rows_of(store, features), strict=True):
        frames.update(
            zip(piece.ids, map(np.copy, rows["features"]), strict=True)
        )  # so that the rest of the part can go
    return {
        "features": ragged(np.concatenate([frames[each] for each in model.sessions]) for model in enrolment.values()),
        "speaker": np.array([model.speaker for model in enrolment.values()]),
    }


def pool_sessions(store: Store, enrolment: Enrolment, statistics: Parts) -> Rows:
    """One row per model, from its sessions' statistics or embeddings."""
    models_of = defaultdict(list)
    for row, model in enumerate(enrolment.values()):
        for session in model.sessions:
            models_of[session].append(row)
    owners = ([models_of[session] for session in piece.ids] for piece in statistics)
    speakers = np.array([model.speaker for model in enrolment.values()])
    return pool(zip(rows_of(store, statistics), owners, strict=True), speakers)


@contextmanager
def naming(what: str, ids: Sequence[str]) -> Iterator[None]:
    """Report unusable rows by their ids."""
    try:
        yield
    except UnusableRowsError as error:
        raise SupervoxError(f"These {what} {error.reason}: {listing(ids[row] for row in error.rows)}") from None
