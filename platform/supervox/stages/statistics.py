"""Features to each session's statistics under a UBM, part for part."""

from supervox.stages.job import Output, stage
from supervox.stages.loading import load_ubm
from supervox.stages.runner import Runner
from supervox.store.kinds import STATISTICS
from supervox.store.parts import Parts, Piece
from supervox.store.store import Digest, Store
from supervox.systems.encoder import statistics_of


def collect_statistics(runner: Runner, title: str, features: Parts, ubm: Digest) -> Parts:
    return runner.map_rows(
        title, [accumulate(ubm=ubm, features=piece) for piece in features], [piece.ids for piece in features]
    )


@stage(STATISTICS)
def accumulate(store: Store, *, ubm: Digest, features: Piece) -> Output:
    return Output({"session": features.ids, **statistics_of(load_ubm(store, ubm), features.rows(store)["features"])})
