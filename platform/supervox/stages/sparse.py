"""The sparse back end: atoms a block of speakers at a time, and batches of probes coded over a whole gallery."""

import math
import tempfile
from functools import lru_cache, partial

import numpy as np

from supervox.arrays import Array, Rows
from supervox.errors import SupervoxError
from supervox.models.sparse import MAX_GRAM_ATOMS, Measure
from supervox.stages.enrolment import Enrolment, join_frames, map_models, map_models_of_frames, pool_sessions
from supervox.stages.features import Features
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_atomiser, load_sparse
from supervox.stages.runner import Runner
from supervox.stages.scores import Tile
from supervox.store.kinds import ATOMISER, ATOMS, SCORE_MATRIX, SPARSE
from supervox.store.parts import Blocks, Parts, Piece, ids_of, read_index, select
from supervox.store.store import Digest, Store
from supervox.systems.atoms import AtomSettings
from supervox.systems.sparse import Gallery

_BATCH_PROBES = 128
_MAX_IN_MEMORY = 200 << 20  # bytes of one array


def enrol_atoms(runner: Runner, title: str, atomiser: Digest, enrolment: Enrolment, features: Features) -> Parts:
    if features.width:
        return map_models(runner, title, partial(embed_atoms, atomiser=atomiser), enrolment, features.parts)
    return map_models_of_frames(runner, title, partial(make_atoms, atomiser=atomiser), enrolment, features)


def code_probes(runner: Runner, system: Digest, models: Parts, tests: Parts) -> list[Tile]:
    gallery, names = runner.index(models), ids_of(models)
    batches = [
        select([piece], ids.tolist())[0]
        for piece in tests
        for ids in np.array_split(np.array(piece.ids, object), math.ceil(len(piece.ids) / _BATCH_PROBES))
    ]
    jobs = [classify(system=system, gallery=gallery, probes=batch) for batch in batches]
    return [
        Tile(digest, names, batch.ids, None)
        for digest, batch in zip(runner.map("sparse coding", jobs), batches, strict=True)
    ]


@stage(ATOMISER)
def atomiser_node(
    _store: Store, *, atoms: AtomSettings, space: Digest, frame_seconds: float, background: Digest | None
) -> Output:
    return Output()


@stage(SPARSE)
def sparse_node(
    store: Store, *, penalty: float, grouped: bool, evidence: Measure, atomiser: Digest, background: Digest | None
) -> Output:
    pieces = read_index(store, background) if background else ()
    if (atoms := sum(store.header(piece.part).summary["atoms"] for piece in pieces)) > MAX_GRAM_ATOMS:
        raise SupervoxError(
            f"The background has {atoms:,} atoms, and the limit is {MAX_GRAM_ATOMS:,}. "
            "Lower sparse.background.max_size or sparse.atoms.most"
        )
    return Output()


@stage(ATOMS)
def make_atoms(store: Store, *, atomiser: Digest, enrolment: Enrolment, features: Parts) -> Output:
    return _atoms(enrolment, load_atomiser(store, atomiser).enrol(join_frames(store, enrolment, features)))


@stage(ATOMS)
def embed_atoms(store: Store, *, atomiser: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    return _atoms(enrolment, load_atomiser(store, atomiser).enrol(pool_sessions(store, enrolment, statistics)))


def _atoms(enrolment: Enrolment, models: Rows) -> Output:
    return Output({"model": list(enrolment), **models}, {"atoms": sum(map(len, models["atoms"]))})


@stage(SCORE_MATRIX)
def classify(store: Store, *, system: Digest, gallery: Digest, probes: Piece) -> Output:
    verdict = _gallery(store, system, gallery).classify(probes.rows(store))
    arrays = {"model": store.read(gallery, ["id"])["id"], "session": probes.ids, "score": verdict.evidence.T}
    return Output(arrays, {"concentration": verdict.concentration.tolist()})


@lru_cache(2)
def _gallery(store: Store, system: Digest, models: Digest) -> Gallery:
    """Kept for the worker's next batch."""
    pieces = read_index(store, models)
    sizes = np.concatenate([store.read(piece.part, ["atom_count"])["atom_count"] for piece in pieces])
    return load_sparse(store, system).gallery(sizes, Blocks(store, pieces), _empty)


def _empty(shape: tuple[int, int]) -> Array:
    """A large array lies in a nameless temporary file, which the system keeps in memory while it has room."""
    if 4 * math.prod(shape) <= _MAX_IN_MEMORY:
        return np.empty(shape, np.float32)
    with tempfile.TemporaryFile() as file:
        try:
            for _ in range(shape[0]):  # a full disk is an error here, but would kill the process later
                file.write(bytes(4 * shape[1]))
            file.flush()
        except OSError as error:
            raise SupervoxError(
                f"The dictionary needs {4e-9 * math.prod(shape):.1f} GB in each worker's {tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a larger disk"
            ) from None
        return np.asarray(np.memmap(file, np.float32, "r+", shape=shape))
