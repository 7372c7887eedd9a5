"""What every back end's enrolment shares: blocks of models, and their pooled statistics."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Rows
from supervox.errors import SupervoxError, listing
from supervox.stages.batching import PART_ROWS, cut
from supervox.stages.job import Job
from supervox.stages.runner import Runner
from supervox.store.parts import Parts, select
from supervox.store.store import Store
from supervox.systems.interface import STRANGER, UnusableRowsError


@dataclass(frozen=True)
class Model:
    sessions: tuple[str, ...]
    speaker: int = STRANGER


type Enrolment = Mapping[str, Model]


def sessions_of(enrolment: Enrolment) -> set[str]:
    return {session for model in enrolment.values() for session in model.sessions}


def map_models(runner: Runner, title: str, job: Callable[..., Job], enrolment: Enrolment, statistics: Parts) -> Parts:
    """Run a job for each part of the models, with its `enrolment` and the `statistics` that it needs."""
    piece_of = {session: at for at, piece in enumerate(statistics) for session in piece.ids}
    blocks, jobs = cut(sorted(enrolment), lambda model: f"model:{model}", lambda _: 1, PART_ROWS), []
    for names in blocks:
        models = {name: enrolment[name] for name in names}
        sessions = sessions_of(models)
        pieces = [statistics[at] for at in sorted({piece_of[each] for each in sessions})]
        jobs.append(job(enrolment=models, statistics=select(pieces, sessions)))
    return runner.map_rows(title, jobs, blocks)


def pool_statistics(store: Store, enrolment: Enrolment, statistics: Parts) -> Rows:
    """One row per model: the sum over its sessions."""
    models_of = defaultdict(list)
    for row, model in enumerate(enrolment.values()):
        for session in model.sessions:
            models_of[session].append(row)
    pooled = {"speaker": np.array([model.speaker for model in enrolment.values()])}
    for piece in statistics:
        rows = piece.rows(store)
        for name in ("count", "centred"):
            if name not in pooled:
                pooled[name] = np.zeros((len(enrolment), *rows[name].shape[1:]), np.float32)
            for session, value in zip(piece.ids, rows[name], strict=True):
                pooled[name][models_of[session]] += value
    return pooled


@contextmanager
def naming(what: str, ids: Sequence[str]) -> Iterator[None]:
    """Report unusable rows by their ids."""
    try:
        yield
    except UnusableRowsError as error:
        raise SupervoxError(f"These {what} {error.reason}: {listing(ids[row] for row in error.rows)}") from None
