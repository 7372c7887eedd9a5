"""From the stored nodes of a trained system to its values. Large pieces are read as they are used."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from supervox import devices
from supervox.models.factors import Factors
from supervox.models.gmm import Gmm
from supervox.models.lasso import Lasso
from supervox.models.plda import Plda
from supervox.models.projection import Projection
from supervox.store import kinds
from supervox.store.parts import Blocks, read_index
from supervox.store.store import Digest, Store
from supervox.systems.atoms import Atomiser, AtomSettings
from supervox.systems.calibrated import Calibration, SideInformation
from supervox.systems.encoder import Encoder
from supervox.systems.gmm import GmmSettings, GmmUbm
from supervox.systems.interface import System
from supervox.systems.linear import Cosine, LinearGmm, PldaScorer
from supervox.systems.normalised import Neighbours, Normalised, TNorm, ZNorm
from supervox.systems.own_gmm import OwnGmm, OwnGmmSettings
from supervox.systems.space import EmbeddingSpace, Space, SupervectorSettings, SupervectorSpace
from supervox.systems.sparse import Sparse
from supervox.systems.svm import Svm


class _Node:
    def __init__(self, store: Store, digest: Digest) -> None:
        header = store.header(digest)
        self._store, self._parents, self.settings = store, header.parents, header.settings

    def child[T](self, role: str, load: Callable[[Store, Digest], T]) -> T:
        return load(self._store, self._parents[role])

    def optional[T](self, role: str, load: Callable[[Store, Digest], T]) -> T | None:
        return self.child(role, load) if role in self._parents else None

    def blocks(self, role: str) -> Blocks:
        return Blocks(self._store, self.optional(role, read_index) or ())


def load_system(store: Store, digest: Digest) -> System:
    loaders = {
        kinds.SVM: load_svm,
        kinds.GMM: load_gmm,
        kinds.SPARSE: load_sparse,
        kinds.OWN_GMM: load_own_gmm,
        kinds.COSINE: load_cosine,
        kinds.LINEAR_GMM: load_linear_gmm,
        kinds.PLDA_SCORER: load_plda_scorer,
        kinds.NORMALISED: load_normalised,
    }
    return loaders[store.header(digest).kind](store, digest)


def load_ubm(store: Store, digest: Digest) -> Gmm:
    return Gmm(**store.read(digest, ["weights", "means", "variances"]))


def load_factors(store: Store, digest: Digest) -> Factors:
    return _kept_factors(store, digest, devices.current())


@lru_cache(2)
def _kept_factors(store: Store, digest: Digest, _device: devices.Device) -> Factors:
    """For the worker's next task, since its products cost as much as a hundred sessions."""
    return Factors(_Node(store, digest).child("ubm", load_ubm), store.read(digest, ["loadings"])["loadings"])


def load_encoder(store: Store, pieces: Mapping[str, Digest | None]) -> Encoder:
    """`pieces` has a `ubm`, and perhaps an `extractor` or `isv`."""
    ubm, extractor, isv = map(pieces.get, ("ubm", "extractor", "isv"))
    assert ubm is not None
    if isv:
        return Encoder(load_ubm(store, ubm), None, load_factors(store, isv), store.header(isv).settings["relevance"])
    return Encoder(load_ubm(store, ubm), load_factors(store, extractor) if extractor else None)


def load_space(store: Store, digest: Digest) -> Space:
    return (_load_supervector_space if store.header(digest).kind is kinds.SPACE else _load_embedding_space)(
        store, digest
    )


def _load_supervector_space(store: Store, digest: Digest) -> SupervectorSpace:
    node = _Node(store, digest)
    settings = SupervectorSettings(**node.settings["supervectors"])
    return SupervectorSpace(settings, node.child("ubm", load_ubm), node.optional("nap", Store.read))


def _load_embedding_space(store: Store, digest: Digest) -> EmbeddingSpace:
    node = _Node(store, digest)
    nap, projection = (node.optional(role, Store.read) for role in ("nap", "projection"))
    width, unit_length = node.settings["width"], node.settings["unit_length"]
    return EmbeddingSpace(width, nap, Projection(**projection) if projection else None, unit_length)


def load_cosine(store: Store, digest: Digest) -> Cosine:
    return Cosine(_Node(store, digest).child("space", load_space))


def load_linear_gmm(store: Store, digest: Digest) -> LinearGmm:
    return LinearGmm(_Node(store, digest).child("space", _load_supervector_space))


@lru_cache(8)
def load_plda(store: Store, digest: Digest) -> Plda:
    """Kept with its axes, which cost as much as a tile."""
    return Plda(**store.read(digest))


def load_plda_scorer(store: Store, digest: Digest) -> PldaScorer:
    node = _Node(store, digest)
    return PldaScorer(node.child("space", _load_embedding_space), node.child("plda", load_plda))


def load_svm(store: Store, digest: Digest) -> Svm:
    node = _Node(store, digest)
    return Svm(node.child("space", load_space), node.blocks("negatives"), node.blocks("gram"), store.read(digest))


def load_gmm(store: Store, digest: Digest) -> GmmUbm:
    node = _Node(store, digest)
    return GmmUbm(GmmSettings(**node.settings["gmm"]), node.child("space", _load_supervector_space))


def load_atomiser(store: Store, digest: Digest) -> Atomiser:
    node = _Node(store, digest)
    settings, seconds = AtomSettings(**node.settings["atoms"]), node.settings["frame_seconds"]
    pieces = node.child("space", Store.header).parents
    encoder = load_encoder(store, pieces) if "ubm" in pieces else None
    return Atomiser(settings, node.child("space", load_space), encoder, seconds, node.blocks("background"))


def load_sparse(store: Store, digest: Digest) -> Sparse:
    node = _Node(store, digest)
    lasso = Lasso(node.settings["penalty"], node.settings["grouped"])
    return Sparse(lasso, node.child("atomiser", load_atomiser), node.blocks("background"), node.settings["evidence"])


def load_own_gmm(store: Store, digest: Digest) -> OwnGmm:
    node = _Node(store, digest)
    return OwnGmm(OwnGmmSettings(**node.settings["own_gmm"]), node.child("ubm", load_ubm), node.settings["seed"])


def load_z_norm(store: Store, digest: Digest) -> ZNorm:
    node = _Node(store, digest)
    speakers = store.read(digest)["speaker"]
    return ZNorm(node.child("inner", load_system), node.blocks("cohort"), speakers, node.settings.get("top"))


def load_t_norm(store: Store, digest: Digest) -> TNorm:
    node = _Node(store, digest)
    return TNorm(node.child("inner", load_system), node.blocks("cohort"), node.settings.get("top"))


def load_neighbours(store: Store, digest: Digest) -> Neighbours:
    node = _Node(store, digest)
    return Neighbours(node.child("space", load_space), node.blocks("cohort"), node.settings["top"])


def load_normalised(store: Store, digest: Digest) -> Normalised:
    node = _Node(store, digest)
    return Normalised(
        node.child("inner", load_system),
        node.optional("z", load_z_norm),
        node.optional("t", load_t_norm),
        node.optional("neighbours", load_neighbours),
    )


def load_calibration(store: Store, digest: Digest) -> Calibration:
    arrays, header = store.read(digest), store.header(digest)
    side = SideInformation(**header.settings["side"])
    return Calibration(side, arrays["input"].tolist(), arrays["weight"], header.summary["offset"])
