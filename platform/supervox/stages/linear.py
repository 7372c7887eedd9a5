"""The back ends that score by one inner product: cosine, linear GMM and PLDA."""

from functools import partial

from supervox.arrays import concatenate
from supervox.stages.batching import cut_rows
from supervox.stages.enrolment import Enrolment, map_models, pool_sessions
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_system
from supervox.stages.runner import Runner
from supervox.store import kinds
from supervox.store.parts import Blocks, Parts, ids_of
from supervox.store.store import Digest, Store


def make_tests(runner: Runner, title: str, system: Digest, statistics: Parts) -> Parts:
    """For a back end whose tests are not its space's own points."""
    groups = cut_rows(statistics)
    jobs = [represent(system=system, statistics=group) for group in groups]
    return runner.map_rows(title, jobs, list(map(ids_of, groups)))


def enrol_plda_models(runner: Runner, title: str, system: Digest, enrolment: Enrolment, statistics: Parts) -> Parts:
    return map_models(runner, title, partial(enrol_plda, system=system), enrolment, statistics)


@stage(kinds.COSINE)
def cosine_node(_store: Store, *, space: Digest) -> Output:
    return Output()


@stage(kinds.LINEAR_GMM)
def linear_gmm_node(_store: Store, *, space: Digest) -> Output:
    return Output()


@stage(kinds.PLDA_SCORER)
def plda_node(_store: Store, *, space: Digest, plda: Digest) -> Output:
    return Output()


@stage(kinds.VECTORS)
def represent(store: Store, *, system: Digest, statistics: Parts) -> Output:
    tests = concatenate(map(load_system(store, system).represent, Blocks(store, statistics)))
    return Output({"session": ids_of(statistics), **tests})


@stage(kinds.PLDA_MODELS)
def enrol_plda(store: Store, *, system: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    models = load_system(store, system).enrol(pool_sessions(store, enrolment, statistics))
    return Output({"model": list(enrolment), **models})
