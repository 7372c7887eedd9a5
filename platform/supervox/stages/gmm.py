"""The GMM-UBM back end: each test's top components, chosen once whatever it is scored against."""

from supervox.stages.job import Output, stage
from supervox.stages.loading import load_ubm
from supervox.stages.runner import Runner
from supervox.store.kinds import GMM, TOP_COMPONENTS
from supervox.store.parts import Parts, Piece
from supervox.store.store import Digest, Store
from supervox.systems.gmm import GmmSettings


def add_top_components(runner: Runner, title: str, features: Parts, ubm: Digest, top: int) -> Parts:
    return runner.add_to(title, features, lambda piece: choose_components(ubm=ubm, top=top, features=piece))


@stage(GMM)
def gmm_node(_store: Store, *, gmm: GmmSettings, space: Digest) -> Output:
    return Output()


@stage(TOP_COMPONENTS)
def choose_components(store: Store, *, ubm: Digest, top: int, features: Piece) -> Output:
    gmm, rows = load_ubm(store, ubm), features.rows(store)
    components, posteriors = zip(*(gmm.top_components(each, top) for each in rows["features"]), strict=True)
    return Output({"session": features.ids, "top_component": components, "log_posterior": posteriors})
