"""Statistics to supervectors."""

from supervox.arrays import concatenate
from supervox.stages.batching import cut_rows
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_space
from supervox.stages.runner import Runner
from supervox.store.kinds import SPACE, VECTORS
from supervox.store.parts import Blocks, Parts, ids_of
from supervox.store.store import Digest, Store
from supervox.systems.space import SupervectorSettings


def make_vectors(runner: Runner, title: str, statistics: Parts, space: Digest) -> Parts:
    groups = cut_rows(statistics)
    return runner.map_rows(
        title, [embed(space=space, statistics=group) for group in groups], [ids_of(group) for group in groups]
    )


@stage(SPACE)
def space_node(_store: Store, *, supervectors: SupervectorSettings, ubm: Digest, nap: Digest | None) -> Output:
    return Output()


@stage(VECTORS)
def embed(store: Store, *, space: Digest, statistics: Parts) -> Output:
    vectors = concatenate(map(load_space(store, space).represent, Blocks(store, statistics)))
    return Output({"session": ids_of(statistics), **vectors})
