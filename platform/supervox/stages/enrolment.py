"""What every back end's enrolment shares: blocks of models, and their pooled statistics."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from supervox.arrays import Rows
from supervox.errors import SupervoxError, listing
from supervox.stages.batching import PART_ROWS, cut
from supervox.store.parts import Parts, select
from supervox.store.store import Store
from supervox.systems.interface import UnusableModelsError

type Enrolment = Mapping[str, Sequence[str]]
"""Each model's sessions."""


def model_blocks(enrolment: Enrolment, statistics: Parts) -> Iterator[tuple[dict[str, list[str]], Parts]]:
    """The models of each part, with the statistics that they need."""
    piece_of = {session: at for at, piece in enumerate(statistics) for session in piece.ids}
    for models in cut(sorted(enrolment), lambda model: f"model:{model}", lambda _: 1, PART_ROWS):
        block = {model: sorted(enrolment[model]) for model in models}
        sessions = {session for each in block.values() for session in each}
        yield block, select([statistics[at] for at in sorted({piece_of[each] for each in sessions})], sessions)


def pool_statistics(store: Store, enrolment: Enrolment, statistics: Parts) -> Rows:
    """One row per model: the sum over its sessions."""
    models_of = defaultdict(list)
    for row, sessions in enumerate(enrolment.values()):
        for session in sessions:
            models_of[session].append(row)
    pooled: Rows = {}
    for piece in statistics:
        rows = piece.rows(store)
        del rows["session"]
        for name, values in rows.items():
            if name not in pooled:
                pooled[name] = np.zeros((len(enrolment), *values.shape[1:]), values.dtype)
            for session, value in zip(piece.ids, values, strict=True):
                pooled[name][models_of[session]] += value
    return pooled


@contextmanager
def naming_models(models: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except UnusableModelsError as error:
        raise SupervoxError(f"These models {error.reason}: {listing(models[row] for row in error.rows)}") from None
