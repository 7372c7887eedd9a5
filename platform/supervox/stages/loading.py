"""From the stored nodes of a trained system to its values. Large pieces are read as they are used."""

from collections.abc import Callable

from supervox.models.gmm import Gmm
from supervox.store.kinds import NORMALISED, SVM
from supervox.store.parts import Blocks, read_index
from supervox.store.schema import Kind
from supervox.store.store import Digest, Store
from supervox.systems.interface import System
from supervox.systems.normalised import Normalised
from supervox.systems.space import Space, SupervectorSettings
from supervox.systems.svm import Svm


def load_system(store: Store, digest: Digest) -> System:
    return _LOADERS[store.header(digest).kind](store, digest)


def load_ubm(store: Store, digest: Digest) -> Gmm:
    return Gmm(**store.read(digest, ["weights", "means", "variances"]))


def load_space(store: Store, digest: Digest) -> Space:
    header = store.header(digest)
    nap = store.read(header.parents["nap"]) if "nap" in header.parents else None
    return Space(SupervectorSettings(**header.settings["supervectors"]), load_ubm(store, header.parents["ubm"]), nap)


def load_svm(store: Store, digest: Digest) -> Svm:
    parents = store.header(digest).parents
    negatives, gram = _blocks(store, parents["negatives"]), _blocks(store, parents["gram"])
    return Svm(load_space(store, parents["space"]), negatives, gram, store.read(digest))


def load_normalised(store: Store, digest: Digest) -> Normalised:
    parents = store.header(digest).parents
    return Normalised(load_system(store, parents["inner"]), _blocks(store, parents["z_cohort"]))


def _blocks(store: Store, index: Digest) -> Blocks:
    return Blocks(store, read_index(store, index))


_LOADERS: dict[Kind, Callable[[Store, Digest], System]] = {SVM: load_svm, NORMALISED: load_normalised}
