"""The node that normalises a back end's scores against cohorts."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from supervox.arrays import Array, Pairs, Rows
from supervox.backends import BackEnd, Scorer, background_speakers, load_back_end
from supervox.corpus import Enrolment, sessions_of
from supervox.engine import Cost, Engine, Job, ModelSessions, Output, Sizes, Work, naming, op
from supervox.extractors import Sessions
from supervox.scoring import normalisation
from supervox.scoring.normalisation import Cohort, cohort_moments, without_own_speaker
from supervox.spaces.space import load_space
from supervox.store import Blocks, Digest, MemoryStore, Parts, Piece, Store, kept, kinds, read_index, select


class Normalised(Scorer):
    """Z-norm's terms are added to each model as it is enrolled, and T-norm's to each test as it is represented."""

    def __init__(self, store: Store, digest: Digest) -> None:
        super().__init__(store, digest)
        parents = self.header.parents
        self.inner = load_scorer(store, parents["inner"])
        self.z_norm = parents.get("z")
        self.t_norm = parents.get("t")
        self.neighbour_search = parents.get("neighbours")

    @cached_property
    def back_end(self) -> BackEnd:
        return self.inner.back_end

    def enroll(self, on: Engine, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        models = self.inner.enroll(on, sessions, enrolment, title)
        if z_norm := self.z_norm:
            models = on.extend(f"Z-norm of {title}", lambda piece: z_moments(z_norm=z_norm, models=piece), models)
        if search := self.neighbour_search:
            statistics = self.back_end.extractor.extract(on, sessions, sessions_of(enrolment))

            def job(piece: Piece) -> Job:
                group = {name: enrolment[name] for name in piece.ids}
                return find_neighbours(
                    search=search, enrolment=group, statistics=select(statistics, sessions_of(group))
                )

            models = on.extend("nearest cohort", job, models)
        return models

    def add_test_terms(self, on: Engine, tests: Parts, title: str) -> Parts:
        tests = self.inner.add_test_terms(on, tests, title)
        if t_norm := self.t_norm:
            terms = t_scores if self.neighbour_search else t_moments
            tests = on.extend(f"T-norm of {title}", lambda piece: terms(t_norm=t_norm, tests=piece), tests)
        return tests

    def compare(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        return self._normalise(self.inner.compare(models, tests, pairs), models, tests, pairs)

    def compare_held_out(self, models: Rows, cohort: Cohort) -> Iterable[Array]:
        for (tests, _), scores in zip(cohort, self.inner.compare_held_out(models, cohort), strict=True):
            yield self._normalise(scores, models, tests, None)

    def _normalise(self, scores: Array, models: Rows, tests: Rows, pairs: Pairs | None) -> Array:
        rows, columns = (np.s_[:, None], np.s_[:]) if pairs is None else pairs
        moments = []
        if self.z_norm:
            moments.append((models["z_mean"][rows], models["z_deviation"][rows]))
        if self.neighbour_search:
            moments.append(normalisation.neighbour_moments(models["neighbour"], tests["t_score"], pairs))
        elif self.t_norm:
            moments.append((tests["t_mean"][columns], tests["t_deviation"][columns]))
        return normalisation.standardise(scores, moments)


@kept()
def load_scorer(store: Store, digest: Digest) -> Scorer:
    """Return a stored back end, with its normalisation if it has any."""
    return Normalised(store, digest) if store.header(digest).kind is kinds.NORMALISED else load_back_end(store, digest)


@kept()
def _load_norm(store: Store, digest: Digest) -> tuple[Scorer, Iterable[Rows], int | None]:
    """Return the scorer that a Z-norm or T-norm measures, its cohort, and how many members an adaptive one takes."""
    header = store.header(digest)
    cohort = Blocks(store, read_index(store, header.parents["cohort"]))
    resident = header.kind is kinds.T_NORM and isinstance(store, MemoryStore)  # each new test reads all of it
    return load_scorer(store, header.parents["inner"]), list(cohort) if resident else cohort, header.settings.get("top")


def _under_t_cohort(store: Store, t_norm: Digest, tests: Piece) -> Iterator[Array]:
    """Yield the tests' scores under each block of cohort models, as (tests, members)."""
    inner, cohort, _ = _load_norm(store, t_norm)
    rows = tests.rows(store)
    speakers = background_speakers(store, (tests,))
    for models in cohort:
        if speakers is None:
            yield inner.compare(models, rows).T
        else:
            [scores] = inner.compare_held_out(models, Cohort([rows], speakers))
            yield without_own_speaker(scores, models["speaker"], speakers).T


def _z_seconds(work: Work) -> float:
    sizes = work.sizes
    cohort = min(sizes.design.norm.z_cohort.max_size, sizes.background)
    return work.rows * (4 * sizes.scoring.training_seconds + cohort * sizes.scoring.trial_seconds)


def _z_memory(sizes: Sizes) -> float:
    return 2 * sizes.scoring.tile_bytes + sizes.scoring.training_bytes if sizes.design.norm.uses_z else 0


def _t_cohort(work: Work) -> int:
    return min(work.sizes.design.norm.t_cohort.max_size, work.sizes.background)


_T_COST = Cost(
    rows="tests",
    seconds=lambda work: work.rows * _t_cohort(work) * work.sizes.scoring.trial_seconds,
    dimensions=lambda work: {"member": _t_cohort(work)},
)


@op(kinds.Z_MOMENTS, Cost(rows="models", seconds=_z_seconds, memory=_z_memory), version=2)
def z_moments(store: Store, *, z_norm: Digest, models: Piece) -> Output:
    inner, tests, top = _load_norm(store, z_norm)
    rows = models.rows(store)
    speakers = store.read(z_norm)["speaker"]

    def blocks() -> Iterator[Array]:
        first = 0
        for scores in inner.compare_held_out(rows, Cohort(tests, speakers)):
            yield without_own_speaker(scores, rows["speaker"], speakers[first : first + scores.shape[1]])
            first += scores.shape[1]

    with naming("models", models.ids):
        mean, deviation = cohort_moments(blocks(), top)
    return Output({"model": models.ids, "z_mean": mean, "z_deviation": deviation})


@op(kinds.T_MOMENTS, _T_COST)
def t_moments(store: Store, *, t_norm: Digest, tests: Piece) -> Output:
    with naming("sessions", tests.ids):
        mean, deviation = cohort_moments(
            _under_t_cohort(store, t_norm, tests), store.header(t_norm).settings.get("top")
        )
    return Output({"session": tests.ids, "t_mean": mean, "t_deviation": deviation})


@op(kinds.T_SCORES, _T_COST)
def t_scores(store: Store, *, t_norm: Digest, tests: Piece) -> Output:
    return Output({"session": tests.ids, "t_score": normalisation.filled(_under_t_cohort(store, t_norm, tests))})


@op(kinds.NEIGHBOURS, Cost(rows="enrolment"))
def find_neighbours(store: Store, *, search: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    header = store.header(search)
    vectors = load_space(store, header.parents["space"]).model_vectors(ModelSessions(store, enrolment, statistics))
    cohort = Blocks(store, read_index(store, header.parents["cohort"])).column("vector")
    nearest = normalisation.nearest_members(vectors, cohort, header.settings["top"])
    return Output({"model": list(enrolment), "neighbour": nearest})
