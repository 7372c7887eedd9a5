"""Cohort normalisation: what each model's and each test's scores are measured against."""

from collections.abc import Mapping
from functools import partial

from supervox.arrays import Array
from supervox.stages.enrolment import Enrolment, map_models, naming, pool_sessions
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_neighbours, load_t_norm, load_z_norm
from supervox.stages.runner import Runner
from supervox.storage.overlap import overlapped
from supervox.store import kinds
from supervox.store.parts import Parts, Piece
from supervox.store.store import Digest, Store


def add_speakers(runner: Runner, tests: Parts, speakers: Mapping[str, int]) -> Parts:
    """Mark tests as the background's, so that each is scored without its own speaker."""
    jobs = [mark_speakers(sessions=piece.ids, speakers=[speakers[each] for each in piece.ids]) for piece in tests]
    return tuple(map(Piece.with_addition, tests, overlapped(runner.run_here, jobs)))


def add_z_terms(runner: Runner, title: str, z_norm: Digest, models: Parts) -> Parts:
    return runner.add_to(f"Z-norm of {title}", models, lambda piece: z_moments(z_norm=z_norm, models=piece))


def add_t_terms(runner: Runner, title: str, t_norm: Digest, tests: Parts, *, adaptive: bool) -> Parts:
    terms = t_scores if adaptive else t_moments
    return runner.add_to(f"T-norm of {title}", tests, lambda piece: terms(t_norm=t_norm, tests=piece))


def add_neighbours(runner: Runner, search: Digest, models: Parts, enrolment: Enrolment, statistics: Parts) -> Parts:
    nearest = map_models(runner, "nearest cohort", partial(find_neighbours, search=search), enrolment, statistics)
    return tuple(piece.with_addition(each.part) for piece, each in zip(models, nearest, strict=True))


@stage(kinds.Z_NORM)
def z_norm_node(_store: Store, *, inner: Digest, cohort: Digest, speakers: Array, top: int | None) -> Output:
    return Output({"speaker": speakers})


@stage(kinds.T_NORM)
def t_norm_node(_store: Store, *, inner: Digest, cohort: Digest, top: int | None) -> Output:
    return Output()


@stage(kinds.NEIGHBOUR_SEARCH)
def neighbours_node(_store: Store, *, space: Digest, cohort: Digest, top: int | None) -> Output:
    return Output()


@stage(kinds.NORMALISED)
def normalised_node(
    _store: Store, *, inner: Digest, z: Digest | None, t: Digest | None, neighbours: Digest | None
) -> Output:
    return Output()


@stage(kinds.TEST_SPEAKERS)
def mark_speakers(_store: Store, *, sessions: tuple[str, ...], speakers: list[int]) -> Output:
    return Output({"session": sessions, "speaker": speakers})


@stage(kinds.Z_MOMENTS, version=2)
def z_moments(store: Store, *, z_norm: Digest, models: Piece) -> Output:
    with naming("models", models.ids):
        return Output({"model": models.ids, **load_z_norm(store, z_norm).terms(models.rows(store))})


@stage(kinds.T_MOMENTS)
def t_moments(store: Store, *, t_norm: Digest, tests: Piece) -> Output:
    with naming("sessions", tests.ids):
        return Output({"session": tests.ids, **load_t_norm(store, t_norm).terms(tests.rows(store))})


@stage(kinds.T_SCORES)
def t_scores(store: Store, *, t_norm: Digest, tests: Piece) -> Output:
    return Output({"session": tests.ids, **load_t_norm(store, t_norm).all_scores(tests.rows(store))})


@stage(kinds.NEIGHBOURS)
def find_neighbours(store: Store, *, search: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    terms = load_neighbours(store, search).terms(pool_sessions(store, enrolment, statistics))
    return Output({"model": list(enrolment), **terms})
