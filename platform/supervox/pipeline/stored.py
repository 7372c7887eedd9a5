"""A stored system as the driver sees it: the methods of `systems`, over parts instead of arrays.

Each node hands its stages only the piece of the tree that they need, so that a change elsewhere
in the tree recomputes nothing here.
"""

from collections.abc import Callable, Collection
from typing import Protocol

from supervox.pipeline.sessions import Encoding, Sessions
from supervox.stages.cohorts import add_neighbours, add_speakers, add_t_terms, add_z_terms
from supervox.stages.enrolment import Enrolment, sessions_of
from supervox.stages.linear import enrol_plda_models, make_tests
from supervox.stages.own_gmm import enrol_own_gmms
from supervox.stages.sparse import enrol_atoms
from supervox.stages.svm import enrol_svms
from supervox.stages.vectors import adapt_models, make_vectors
from supervox.store import kinds
from supervox.store.parts import Parts, select
from supervox.store.schema import Kind
from supervox.store.store import Digest, Store


class StoredSystem(Protocol):
    encoding: Encoding
    pieces: dict[str, Digest]  # of the back end, by role
    tile_shape: tuple[int, int]  # the usual numbers of models and tests

    def represent(self, sessions: Sessions, ids: Collection[str], title: str) -> Parts: ...

    def enrol(self, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts: ...


def open_stored(store: Store, digest: Digest) -> StoredSystem:
    return _NODES[store.header(digest).kind](store, digest)


def leaf_of(store: Store, digest: Digest) -> Digest:
    """The back end within any normalisation."""
    header = store.header(digest)
    return leaf_of(store, header.parents["inner"]) if header.kind is kinds.NORMALISED else digest


class _Leaf:
    tile_shape = 256, 2048

    def __init__(self, store: Store, digest: Digest) -> None:
        self.digest, self.settings, self.pieces = digest, store.header(digest).settings, store.header(digest).parents
        for role in ("atomiser", "space"):  # these lead to the UBM
            if role in self.pieces:
                self.pieces = store.header(self.pieces[role]).parents | self.pieces
        self.encoding = Encoding(*map(self.pieces.get, Encoding._fields))
        if "projection" in self.pieces and "atomiser" not in self.pieces:
            self.tile_shape = 2048, 4096  # embeddings are short, so a task needs more trials to be worth its cost

    def represent(self, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        tests = select(sessions.tests, ids) if sessions.tests else self._tests(sessions, ids, title)
        return tests if sessions.speakers is None else add_speakers(sessions.runner, tests, sessions.speakers)

    def enrol(self, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        statistics = sessions.encoded(self.encoding, sessions_of(enrolment))
        return adapt_models(sessions.runner, title, self.pieces["space"], enrolment, statistics)

    def _tests(self, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        return make_vectors(sessions.runner, title, sessions.encoded(self.encoding, ids), self.pieces["space"])


class _Svm(_Leaf):
    def enrol(self, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        statistics = sessions.encoded(self.encoding, sessions_of(enrolment))
        return enrol_svms(sessions.runner, title, self.digest, enrolment, statistics)


class _LinearGmm(_Leaf):
    def _tests(self, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        return make_tests(sessions.runner, title, self.digest, sessions.encoded(self.encoding, ids))


class _Plda(_LinearGmm):
    def enrol(self, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        embeddings = sessions.encoded(self.encoding, sessions_of(enrolment))
        return enrol_plda_models(sessions.runner, title, self.digest, enrolment, embeddings)


class _Sparse(_Leaf):
    tile_shape = 64, 256

    def enrol(self, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        return enrol_atoms(sessions.runner, title, self.pieces["atomiser"], enrolment, sessions.features)


class _Gmm(_Leaf):
    tile_shape = 1024, 64  # a test is far larger than a model, so each is read for many

    def _tests(self, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        return sessions.top_components(self.pieces["ubm"], self.settings["gmm"]["top"], ids)


class _OwnGmm(_Leaf):
    tile_shape = 256, 64

    def enrol(self, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        return enrol_own_gmms(sessions.runner, title, self.digest, enrolment, sessions.features)

    def _tests(self, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        return select(sessions.features.parts, ids)


class _Normalised:
    def __init__(self, store: Store, digest: Digest) -> None:
        self._parents = store.header(digest).parents
        self._inner = open_stored(store, self._parents["inner"])
        self.encoding, self.pieces, self.tile_shape = self._inner.encoding, self._inner.pieces, self._inner.tile_shape

    def represent(self, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        tests = self._inner.represent(sessions, ids, title)
        if t_norm := self._parents.get("t"):
            tests = add_t_terms(sessions.runner, title, t_norm, tests, adaptive="neighbours" in self._parents)
        return tests

    def enrol(self, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        models = self._inner.enrol(sessions, enrolment, title)
        if z_norm := self._parents.get("z"):
            models = add_z_terms(sessions.runner, title, z_norm, models)
        if search := self._parents.get("neighbours"):
            statistics = sessions.encoded(self.encoding, sessions_of(enrolment))
            models = add_neighbours(sessions.runner, search, models, enrolment, statistics)
        return models


_NODES: dict[Kind, Callable[[Store, Digest], StoredSystem]] = {
    kinds.SVM: _Svm,
    kinds.GMM: _Gmm,
    kinds.SPARSE: _Sparse,
    kinds.OWN_GMM: _OwnGmm,
    kinds.COSINE: _Leaf,
    kinds.LINEAR_GMM: _LinearGmm,
    kinds.PLDA_SCORER: _Plda,
    kinds.NORMALISED: _Normalised,
}
