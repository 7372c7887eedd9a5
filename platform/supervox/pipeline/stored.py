"""A stored system as the driver sees it: the methods of `systems`, over parts instead of arrays.

Each node hands its stages only the piece of the tree that they need, so that a change elsewhere
in the tree recomputes nothing here.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from supervox.pipeline.sessions import Sessions
from supervox.stages.cohorts import add_z_moments
from supervox.stages.enrolment import Enrolment
from supervox.stages.svm import enrol_svms
from supervox.stages.vectors import make_vectors
from supervox.store.kinds import NORMALISED, SVM
from supervox.store.parts import Parts
from supervox.store.store import Digest, Store


class StoredSystem(Protocol):
    def represent(self, sessions: Sessions, ids: Collection[str], title: str) -> Parts: ...

    def enrol(self, sessions: Sessions, enrolment: Enrolment) -> Parts: ...


def open_stored(store: Store, digest: Digest) -> StoredSystem:
    header = store.header(digest)
    if header.kind is NORMALISED:
        return _Normalised(digest, open_stored(store, header.parents["inner"]))
    assert header.kind is SVM
    space = header.parents["space"]
    return _Svm(digest, space, store.header(space).parents["ubm"])


@dataclass(frozen=True)
class _Svm:
    digest: Digest
    space: Digest
    ubm: Digest

    def represent(self, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        return make_vectors(sessions.runner, title, sessions.statistics(self.ubm, ids), self.space)

    def enrol(self, sessions: Sessions, enrolment: Enrolment) -> Parts:
        statistics = sessions.statistics(self.ubm, {session for each in enrolment.values() for session in each})
        return enrol_svms(sessions.runner, self.digest, enrolment, statistics)


@dataclass(frozen=True)
class _Normalised:
    digest: Digest
    inner: StoredSystem

    def represent(self, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        return self.inner.represent(sessions, ids, title)

    def enrol(self, sessions: Sessions, enrolment: Enrolment) -> Parts:
        return add_z_moments(sessions.runner, self.digest, self.inner.enrol(sessions, enrolment))
