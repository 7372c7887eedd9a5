"""The back end that trains one GMM for each speaker."""

from functools import partial

from supervox.stages.enrolment import Enrolment, join_frames, map_models_of_frames
from supervox.stages.features import Features
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_own_gmm
from supervox.stages.runner import Runner
from supervox.store.kinds import OWN_GMM, OWN_GMMS
from supervox.store.parts import Parts
from supervox.store.store import Digest, Store
from supervox.systems.own_gmm import OwnGmmSettings


def enrol_own_gmms(runner: Runner, title: str, system: Digest, enrolment: Enrolment, features: Features) -> Parts:
    return map_models_of_frames(runner, title, partial(train_own_gmms, system=system), enrolment, features)


@stage(OWN_GMM)
def own_gmm_node(_store: Store, *, own_gmm: OwnGmmSettings, ubm: Digest, seed: int) -> Output:
    return Output()


@stage(OWN_GMMS)
def train_own_gmms(store: Store, *, system: Digest, enrolment: Enrolment, features: Parts) -> Output:
    models = load_own_gmm(store, system).enrol(join_frames(store, enrolment, features))
    return Output({"model": list(enrolment), **models})
