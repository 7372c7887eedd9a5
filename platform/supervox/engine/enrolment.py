"""Jobs over models: dividing them into parts, and giving a task each model's sessions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from supervox.arrays import Array, Rows, ragged
from supervox.corpus import Enrollee, Enrolment, sessions_of
from supervox.engine.base import Engine
from supervox.engine.ops import Job, Output
from supervox.engine.partition import PART_ROWS
from supervox.store import Parts, Store, rows_of, select

_PART_FRAMES = 300_000


def map_models(
    on: Engine, title: str, job: partial[Job], enrolment: Enrolment, extracted: Parts, weight: int = 1
) -> Parts:
    """Make a table of models. Each job gets its `enrolment`, and those sessions' rows as `statistics`.

    In sizing the parts, a model counts as `weight` rows.
    """
    groups = list(model_groups(on, enrolment, extracted, lambda _: weight, PART_ROWS))
    jobs = [job(enrolment=models, statistics=rows) for models, rows in groups]
    return on.run_parts(title, jobs, (models for models, _ in groups))


def map_models_of_frames(
    on: Engine, title: str, job: partial[Job], enrolment: Enrolment, features: Parts, frames: Mapping[str, int]
) -> Parts:
    """Make a table of models, in parts that are sized by their `frames`. Each job gets `enrolment` and `features`."""

    def size(enrollee: Enrollee) -> int:
        return max(sum(frames[session] for session in enrollee.sessions), _PART_FRAMES // PART_ROWS)

    groups = list(model_groups(on, enrolment, features, size, _PART_FRAMES))
    jobs = [job(enrolment=models, features=rows) for models, rows in groups]
    return on.run_parts(title, jobs, (models for models, _ in groups))


def model_groups(
    on: Engine, enrolment: Enrolment, table: Parts, size: Callable[[Enrollee], float], usual: float
) -> Iterator[tuple[Enrolment, Parts]]:
    """Yield groups of whole models, of about the `usual` size, each with the rows of its sessions."""
    piece_of = {session: at for at, piece in enumerate(table) for session in piece.ids}
    for names in on.cut(sorted(enrolment), "model:{}".format, lambda name: size(enrolment[name]), usual):
        models = {name: enrolment[name] for name in names}
        sessions = sessions_of(models)
        pieces = [table[at] for at in sorted({piece_of[session] for session in sessions})]
        yield models, select(pieces, sessions)


@dataclass(frozen=True, eq=False)
class ModelSessions:
    """The sessions of some models, as a task reads them. Each method returns one row for each model."""

    store: Store
    enrolment: Enrolment
    table: Parts

    @property
    def speakers(self) -> Array:
        return np.array([enrollee.speaker for enrollee in self.enrolment.values()])

    def summed_statistics(self) -> Rows:
        sums: Rows = {}
        for model, block, row in self._rows():
            for name in ("count", "centred"):
                if name not in sums:
                    sums[name] = np.zeros((len(self.enrolment), *block[name].shape[1:]), np.float32)
                sums[name][model] += block[name][row]
        return sums

    def embeddings(self) -> Array:
        """Return each model's embeddings, as (sessions, values)."""
        embeddings: list[list[Array]] = [[] for _ in self.enrolment]
        for model, block, row in self._rows():
            embeddings[model].append(block["embedding"][row])
        return ragged(map(np.array, embeddings))

    def frames(self) -> Array:
        """Return each model's frames, one session after another."""
        frames: dict[str, Array] = {}
        for piece, block in zip(self.table, rows_of(self.store, self.table), strict=True):
            frames.update(zip(piece.ids, map(np.copy, block["features"]), strict=True))  # so that the part can go
        return ragged(np.concatenate([frames[name] for name in model.sessions]) for model in self.enrolment.values())

    def output(self, models: Mapping[str, object], **summary: int) -> Output:
        """Add the ids and the speakers that every part of models has."""
        return Output({"model": list(self.enrolment), "speaker": self.speakers, **models}, summary)

    def _rows(self) -> Iterator[tuple[int, Rows, int]]:
        """Yield a model's number, a block of sessions and a row of it that enrols the model, as the table is read."""
        models_of = defaultdict(list)
        for number, enrollee in enumerate(self.enrolment.values()):
            for session in enrollee.sessions:
                models_of[session].append(number)
        for piece, block in zip(self.table, rows_of(self.store, self.table), strict=True):
            yield from ((model, block, row) for row, session in enumerate(piece.ids) for model in models_of[session])
