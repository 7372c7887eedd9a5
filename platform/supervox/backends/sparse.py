"""Sparse representation (Lyubimov 2011). A model is its atoms, and a probe is coded over a whole gallery's."""

import math
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from supervox.arrays import Array, Pairs, Rows, ragged
from supervox.backends.base import BackEnd, Upstream, background_speakers, load_back_end, with_pieces_of_space
from supervox.corpus import STRANGER, Enrolment, sample
from supervox.engine import (
    Cost,
    Engine,
    ModelSessions,
    Output,
    ScoringCost,
    Sizes,
    Tile,
    Work,
    map_models,
    map_models_of_frames,
    node_op,
    op,
)
from supervox.errors import SupervoxError
from supervox.extractors import Encoding, Features, Sessions, Training, load_extractor
from supervox.extractors.ubm import POSTERIORS_COST
from supervox.models.claims import AtomStack, Claims
from supervox.models.lasso import Lasso
from supervox.models.sparse import MAX_GRAM_ATOMS, Dictionary, Measure, choose_atoms
from supervox.recipes import Background, Models, TrainingSelection, by_speaker
from supervox.scoring.normalisation import Cohort
from supervox.settings import Settings
from supervox.spaces.space import EmbeddingSpace, load_space
from supervox.store import Blocks, Digest, Parts, Piece, Store, Variable, ids_of, kept, kinds, read_index

ATOMS = kinds.declare(
    "atoms",
    "A part of the sparse models. The summary counts its `atoms`.",
    kinds.MODEL,
    Variable("atom_count", ("model",), "int64", "the model's atoms", (("sample_dimension", "atom"),)),
    Variable("atoms", ("atom", "element"), "float32", "supervectors of stretches of speech, model after model"),
    kinds.SPEAKER,
    voice_data="vectors of stretches of speech",
)
atomiser_node = node_op(
    "atomiser_node", kinds.declare("atomiser", "How speech becomes atoms.", needs="space background")
)
sparse_node = node_op("sparse_node", kinds.declare("sparse", "The sparse back end.", needs="atomiser background"))

_MAX_CANDIDATES = 1000
_BATCH_PROBES = 128
_MAX_IN_MEMORY = 200 << 20  # bytes of one array
_CODE_SECONDS = 1e-3


class AtomSettings(Settings):
    seconds: float = Field(default=8, ge=0.5, le=3600)
    most: int = Field(default=100, ge=1, le=_MAX_CANDIDATES)
    choice: Literal["even", "distinct", "merged"] = "even"


class SparseBackground(TrainingSelection):
    max_size: int = Field(default=0, ge=0, le=MAX_GRAM_ATOMS)  # speakers, not sessions


class SparseSettings(Settings):
    penalty: float = Field(default=0.01, ge=1e-4, le=1)
    grouped: bool = False
    atoms: AtomSettings = AtomSettings()
    background: SparseBackground = SparseBackground()
    evidence: Measure = "residual"

    @model_validator(mode="after")
    def _check_share(self) -> Self:
        if self.evidence == "share" and not self.background.max_size:
            raise ValueError("without background atoms a lone model has all the share. Set sparse.evidence=residual")
        return self


class Sparse(BackEnd):
    name = "sparse"
    settings_class = SparseSettings
    kind = sparse_node.kind
    needs_unit_length = True
    tile_shape = 64, 256

    @classmethod
    def select(cls, background: Background) -> Models:
        """Draw the speakers whose atoms join every dictionary."""
        settings = cls.settings_in(background.design)
        if not settings.background.max_size:
            return {}
        sessions = by_speaker(background.match(settings.background, "sparse.background"))
        drawn = sample(sessions, "session", settings.atoms.most, background.design.seed, "model")
        return background.draw_models(drawn, settings.background.max_size)

    @classmethod
    def train(cls, training: Training, selected: Models, upstream: Upstream) -> Digest:
        on, settings = training.on, cls.settings_in(training.design)
        frame_seconds = training.design.frontend.shift_ms / 1000
        shared = {"atoms": settings.atoms, "space": upstream.space, "frame_seconds": frame_seconds}
        atomiser = on.write(atomiser_node(**shared, background=None))
        atoms = None
        if selected:
            enrolment = training.background.enrolment(selected)
            parts = _enrol_atoms(on, "background atoms", atomiser, enrolment, training.sessions.features)
            _require_gram(on, parts)
            atoms = on.name("background_atoms", on.index(parts))
            if settings.atoms.choice == "distinct":
                atomiser = on.write(atomiser_node(**shared, background=atoms))
        solver = settings.model_dump(include={"penalty", "grouped", "evidence"})
        return on.write(sparse_node(**solver, atomiser=atomiser, background=atoms))

    @classmethod
    def cost(cls, sizes: Sizes) -> ScoringCost:
        settings = cls.settings_in(sizes.design)
        atoms = min(settings.background.max_size * settings.atoms.most, sizes.background)
        return ScoringCost(_CODE_SECONDS, sizes.block_bytes + atoms * (4 * sizes.elements + 8 * atoms))

    @cached_property
    def pieces(self) -> dict[str, Digest]:
        parents = self.header.parents
        return with_pieces_of_space(self.store, self.store.header(parents["atomiser"]).parents) | parents

    @property
    def lasso(self) -> Lasso:
        return Lasso(self.header.settings["penalty"], self.header.settings["grouped"])

    @cached_property
    def background(self) -> AtomStack:
        return _background_of(self.store, self.digest, self.space.size)

    def enroll(self, on: Engine, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        return _enrol_atoms(on, title, self.pieces["atomiser"], enrolment, sessions.features)

    def compare(self, models: Rows, tests: Rows, pairs: Pairs | None = None, speakers: Array | None = None) -> Array:
        vectors = tests["vector"]
        barred = _own_atoms(speakers, self.background.speakers)
        max_atoms = max(map(len, models["atoms"]))
        claims = Claims(self.lasso, self.header.settings["evidence"], self.background, max_atoms, vectors, barred)
        rows, columns = pairs or Pairs.all(len(models["atoms"]), len(vectors))
        scores = np.empty(len(rows), np.float32)
        order = np.argsort(rows, kind="stable")
        for trials in filter(len, np.split(order, np.flatnonzero(np.diff(rows[order])) + 1)):
            row = rows[trials[0]]
            scores[trials] = claims.evidence(models["atoms"][row], models["speaker"][row], columns[trials])
        return scores if pairs else scores.reshape(-1, len(vectors))

    def compare_held_out(self, models: Rows, cohort: Cohort) -> Iterable[Array]:
        return (self.compare(models, tests, None, speakers) for tests, speakers in cohort)

    def score_jointly(self, on: Engine, gallery: Parts, probes: Parts) -> list[Tile]:
        batches = [
            replace(piece, ids=tuple(ids))
            for piece in probes
            for ids in np.array_split(np.array(piece.ids, object), math.ceil(len(piece.ids) / _BATCH_PROBES))
        ]
        index, names = on.index(gallery), ids_of(gallery)
        tiles = on.run(
            "sparse coding", [classify(system=self.digest, gallery=index, probes=batch) for batch in batches]
        )
        return [Tile(digest, names, batch.ids) for digest, batch in zip(tiles, batches, strict=True)]


@dataclass(frozen=True, eq=False)
class _Atomiser:
    """Turns a speaker's speech into atoms: one vector for each stretch of it, or for some of them."""

    store: Store
    digest: Digest

    def atoms(self, rows: Array, rows_per_atom: float, vectors_of: Callable[[list[Array]], Array]) -> Array:
        """Cut frames or embeddings into stretches, and choose among the vectors of those."""
        settings = AtomSettings(**self.store.header(self.digest).settings["atoms"])
        count = max(1, round(len(rows) / rows_per_atom))
        stretches = np.array_split(rows, min(count, settings.most) if settings.choice == "merged" else count)
        candidates = min(len(stretches), settings.most if settings.choice == "even" else _MAX_CANDIDATES)
        vectors = vectors_of([stretches[(2 * at + 1) * len(stretches) // (2 * candidates)] for at in range(candidates)])
        return vectors if len(vectors) <= settings.most else vectors[choose_atoms(vectors, settings.most, self._rivals)]

    @cached_property
    def pieces(self) -> dict[str, Digest]:
        return with_pieces_of_space(self.store, self.store.header(self.digest).parents)

    @cached_property
    def _rivals(self) -> Array:
        return _background_of(self.store, self.digest, load_space(self.store, self.pieces["space"]).size).atoms


def _enrol_atoms(on: Engine, title: str, atomiser: Digest, enrolment: Enrolment, features: Features) -> Parts:
    if features.outside_width:
        return map_models(on, title, partial(embed_atoms, atomiser=atomiser), enrolment, features.parts)
    job = partial(make_atoms, atomiser=atomiser)
    return map_models_of_frames(on, title, job, enrolment, features.parts, features.frames)


def _require_gram(on: Engine, background: Parts) -> None:
    atoms = sum(on.store.header(piece.part).summary["atoms"] for piece in background if on.can_read(piece.part))
    if atoms > MAX_GRAM_ATOMS:
        raise SupervoxError(
            f"The background has {atoms:,} atoms, and the limit is {MAX_GRAM_ATOMS:,}. "
            "Lower sparse.background.max_size or sparse.atoms.most"
        )


def _background_of(store: Store, node: Digest, size: int) -> AtomStack:
    index = store.header(node).parents.get("background")
    return AtomStack.of(Blocks(store, read_index(store, index) if index else ()), size)


def _own_atoms(test_speakers: Array | None, atom_speakers: Array) -> Array | bool:
    """Mark, as (tests, atoms), where a background session would be explained by its own speaker."""
    if test_speakers is None:
        return False
    return np.asarray((test_speakers[:, None] == atom_speakers) & (atom_speakers != STRANGER))


def _atom_count(work: Work) -> dict[str, float]:
    design = work.sizes.design
    settings = Sparse.settings_in(design).atoms
    return {"atom": min(work.frames * design.frontend.shift_ms / 1000 / settings.seconds, work.models * settings.most)}


@op(ATOMS, replace(POSTERIORS_COST, models="enrolment", dimensions=_atom_count))
def make_atoms(store: Store, *, atomiser: Digest, enrolment: Enrolment, features: Parts) -> Output:
    maker, settings = _Atomiser(store, atomiser), store.header(atomiser).settings
    extractor = load_extractor(store, Encoding.among(maker.pieces))
    space = load_space(store, maker.pieces["space"])
    frames_per_atom = settings["atoms"]["seconds"] / settings["frame_seconds"]

    def atoms(frames: Array) -> Array:
        return maker.atoms(frames, frames_per_atom, lambda stretches: space.vectors(extractor.encode(stretches)))

    models = ModelSessions(store, enrolment, features)
    return _output(models, list(map(atoms, models.frames())))


@op(ATOMS, Cost(rows="statistics", models="enrolment", dimensions=lambda work: {"atom": work.rows}))
def embed_atoms(store: Store, *, atomiser: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    """Each session's outside embedding is a stretch."""
    maker = _Atomiser(store, atomiser)
    space = load_space(store, maker.pieces["space"])
    assert isinstance(space, EmbeddingSpace)
    models = ModelSessions(store, enrolment, statistics)
    atoms = [maker.atoms(rows, 1, lambda groups: space.group_vectors(ragged(groups))) for rows in models.embeddings()]
    return _output(models, atoms)


def _output(models: ModelSessions, atoms: list[Array]) -> Output:
    return models.output({"atoms": atoms}, atoms=sum(map(len, atoms)))


@op(kinds.SCORE_MATRIX)
def classify(store: Store, *, system: Digest, gallery: Digest, probes: Piece) -> Output:
    dictionary, atom_speakers = _dictionary(store, gallery, system)
    names = store.read(gallery, ["id"])["id"]
    barred = _own_atoms(background_speakers(store, (probes,)), atom_speakers)
    verdict = dictionary.classify(probes.rows(store)["vector"], len(names), barred)
    arrays = {"model": names, "session": probes.ids, "score": verdict.evidence.T}
    return Output(arrays, {"concentration": verdict.concentration.tolist()})


@kept(2)
def _dictionary(store: Store, gallery: Digest, system: Digest) -> tuple[Dictionary, Array]:
    """Join the gallery's atoms and the background's, and give each one's speaker. It is kept for the next batch."""
    back_end = load_back_end(store, system)
    background = back_end.background
    pieces = read_index(store, gallery)
    counts = np.concatenate([store.read(piece.part, ["atom_count"])["atom_count"] for piece in pieces])
    starts = np.cumulative_sum(counts, include_initial=True)
    atoms = _empty((starts[-1] + len(background.atoms), background.atoms.shape[1]))
    models = (model for block in Blocks(store, pieces) for model in block["atoms"])
    for first, model in zip(starts, models, strict=False):
        atoms[first : first + len(model)] = model
    atoms[starts[-1] :] = background.atoms
    gram = np.matmul(atoms, atoms.T, out=_empty((len(atoms), len(atoms)))) if len(atoms) <= MAX_GRAM_ATOMS else None
    groups = np.concatenate([starts, starts[-1] + background.starts[1:]])
    dictionary = Dictionary(atoms, groups, back_end.lasso, gram, back_end.header.settings["evidence"])
    return dictionary, np.concatenate([np.full(starts[-1], STRANGER), background.speakers])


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
