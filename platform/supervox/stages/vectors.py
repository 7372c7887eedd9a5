"""Statistics or embeddings to the points of a space."""

from functools import partial

from supervox.arrays import concatenate
from supervox.stages.batching import cut_rows
from supervox.stages.enrolment import Enrolment, map_models, pool_sessions
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_space
from supervox.stages.runner import Runner
from supervox.store.kinds import ADAPTED_MODELS, EMBEDDING_SPACE, SPACE, VECTORS
from supervox.store.parts import Blocks, Parts, ids_of
from supervox.store.store import Digest, Store
from supervox.systems.space import SupervectorSettings


def make_vectors(runner: Runner, title: str, statistics: Parts, space: Digest) -> Parts:
    groups = cut_rows(statistics)
    return runner.map_rows(
        title, [embed(space=space, statistics=group) for group in groups], [ids_of(group) for group in groups]
    )


def adapt_models(runner: Runner, title: str, space: Digest, enrolment: Enrolment, statistics: Parts) -> Parts:
    return map_models(runner, title, partial(adapt, space=space), enrolment, statistics)


@stage(SPACE)
def space_node(
    _store: Store, *, supervectors: SupervectorSettings, ubm: Digest, isv: Digest | None, nap: Digest | None
) -> Output:
    return Output()


@stage(EMBEDDING_SPACE)
def embedding_space_node(
    _store: Store,
    *,
    width: int,
    unit_length: bool,
    outside: str | None,
    ubm: Digest | None,
    extractor: Digest | None,
    nap: Digest | None,
    projection: Digest | None,
) -> Output:
    return Output()


@stage(VECTORS)
def embed(store: Store, *, space: Digest, statistics: Parts) -> Output:
    vectors = concatenate(map(load_space(store, space).represent, Blocks(store, statistics)))
    return Output({"session": ids_of(statistics), **vectors})


@stage(ADAPTED_MODELS)
def adapt(store: Store, *, space: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    return Output(
        {"model": list(enrolment), **load_space(store, space).enrol(pool_sessions(store, enrolment, statistics))}
    )
