"""What a back end is. The simplest one defines `name` and `compare`, and takes all else from here."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from supervox.arrays import Array, Pairs, Rows, concatenate
from supervox.corpus import Enrolment, sessions_of
from supervox.engine import PART_ROWS, Engine, Output, ScoringCost, Sizes, Tile, op
from supervox.extractors import Encoding, Extractor, Plugin, Sessions, Training, load_extractor
from supervox.plugins import BACK_ENDS
from supervox.recipes import Design
from supervox.scoring.normalisation import Cohort
from supervox.spaces.space import POINTS_COST, Space, load_space, model_points, session_points
from supervox.store import Blocks, Digest, Parts, Piece, Store, ids_of, kept, kinds


class Scorer(ABC):
    """A stored back end, with or without normalisation. It reads its arrays only when a task first uses them.

    Methods that take an engine run on the driver, and make tables. Those that take rows run within tasks.
    """

    def __init__(self, store: Store, digest: Digest) -> None:
        self.store = store
        self.digest = digest
        self.header = store.header(digest)

    @property
    @abstractmethod
    def back_end(self) -> "BackEnd":
        """The back end within any normalisation."""

    @abstractmethod
    def enroll(self, on: Engine, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        """Return the table of these models. `title` names the stage."""

    @abstractmethod
    def compare(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        """Return a score for each pair of rows or, with no pairs, the matrix (models, tests)."""

    def compare_held_out(self, models: Rows, cohort: Cohort) -> Iterable[Array]:
        """Return a matrix for each block of background tests, scored as if their speakers had trained nothing."""
        return (self.compare(models, tests) for tests, _ in cohort)

    def add_test_terms(self, on: Engine, tests: Parts, title: str) -> Parts:
        """Add what normalisation needs to a table of tests that the back end has represented."""
        return tests

    def score_jointly(self, on: Engine, gallery: Parts, probes: Parts) -> list[Tile] | None:
        """Score each probe against a whole gallery at once, if that differs from scoring each trial alone."""
        return None


@dataclass(frozen=True, eq=False)
class Upstream:
    """What has been trained before the back end."""

    extractor: Extractor
    spaces: list[Digest]
    """The space as the background defines it, then as any adaptation moved it. Only a back end of points has any."""
    domain: dict[str, int]
    """The sessions of the domain of use, if the recipe adapts to one. They all count as one speaker's."""

    @property
    def space(self) -> Digest:
        return self.spaces[-1]


class BackEnd(Scorer, Plugin):
    """Enrols models and compares them with tests. A recipe's `backend` names it.

    By default both are points of the branch's space: a row of either has its `vector`.
    """

    compares: ClassVar[Literal["points", "statistics", "frames"]] = "points"
    """The last two are for likelihood ratios, which take supervectors without NAP or unit length."""
    needs_unit_length: ClassVar[bool] = False

    _registry, _needs = BACK_ENDS, "space"

    @classmethod
    def check(cls, design: Design) -> None:
        if cls.compares != "points" and design.extractor.gives_embeddings:
            raise ValueError(f"backend {cls.name} needs vectors = supervectors")
        if cls.needs_unit_length and not design.unit_length:
            section = "projection" if design.extractor.gives_embeddings else "supervectors"
            raise ValueError(f"backend {cls.name} needs {section}.unit_length")

    @classmethod
    def train(cls, training: Training, selected: Any, upstream: Upstream) -> Digest:
        """Train on what `select` drew, and return the stored back end."""
        return training.on.write(cls.node(training.design, space=upstream.space))

    @classmethod
    def cost(cls, sizes: Sizes) -> ScoringCost:
        """Estimate the cost of scoring, for `plan`. By default a trial is one inner product."""
        return ScoringCost(sizes.product_seconds + sizes.read_seconds / PART_ROWS, sizes.block_bytes)

    @property
    def back_end(self) -> "BackEnd":
        return self

    @cached_property
    def settings(self) -> Any:
        return self.stored_settings(self.header)

    @cached_property
    def pieces(self) -> dict[str, Digest]:
        """The artifacts that it and its space were made with, by role."""
        return with_pieces_of_space(self.store, self.header.parents)

    @cached_property
    def extractor(self) -> Extractor:
        return load_extractor(self.store, Encoding.among(self.pieces))

    @cached_property
    def space(self) -> Space:
        return load_space(self.store, self.pieces["space"])

    @property
    def tile_shape(self) -> tuple[int, int]:
        """The usual numbers of models and tests in a task. Embeddings are short, so they need more to be worth one."""
        return (2048, 4096) if self.extractor.gives_embeddings else (256, 2048)

    def represent(self, on: Engine, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        """Return the table of these sessions as tests. `title` names the stage."""
        return session_points(on, title, self.pieces["space"], self.extractor.extract(on, sessions, ids))

    def enroll(self, on: Engine, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        extracted = self.extractor.extract(on, sessions, sessions_of(enrolment))
        return model_points(on, title, self.pieces["space"], enrolment, extracted)


class OwnTestVectors(BackEnd):
    """A back end whose tests are vectors of its own, and not its space's points."""

    @abstractmethod
    def test_vectors(self, sessions: Rows) -> Array:
        """Return a vector for each session, given their statistics or embeddings."""

    def represent(self, on: Engine, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        extracted = self.extractor.extract(on, sessions, ids)
        return on.map_groups(title, lambda group: represent(system=self.digest, statistics=group), extracted)


@kept()
def load_back_end(store: Store, digest: Digest) -> Any:
    """Return a stored back end, as an instance of the class that declares its kind."""
    header = store.header(digest)
    return next(plugin for plugin in BACK_ENDS.classes.values() if plugin.recognises(header))(store, digest)


def with_pieces_of_space(store: Store, parents: dict[str, Digest]) -> dict[str, Digest]:
    return store.header(parents["space"]).parents | parents if "space" in parents else parents


def background_speakers(store: Store, tests: Parts) -> Array | None:
    """Return the tests' speakers, if they have been marked as the background's."""
    marks = [
        Piece(layer, piece.ids)
        for piece in tests
        for layer in piece.additions
        if store.header(layer).kind is kinds.TEST_SPEAKERS
    ]
    return concatenate(Blocks(store, marks))["speaker"] if marks else None


@op(kinds.VECTORS, POINTS_COST)
def represent(store: Store, *, system: Digest, statistics: Parts) -> Output:
    vectors = list(map(load_back_end(store, system).test_vectors, Blocks(store, statistics)))
    return Output({"session": ids_of(statistics), "vector": np.concatenate(vectors)})
