"""The settings of one system, from front end to normalisation."""

from itertools import combinations
from typing import Literal, Self

from pydantic import Field, model_validator

from supervox.corpus.audio.augmentation import AugmentSettings, Variant
from supervox.corpus.catalog import DEFAULT_EMBEDDINGS
from supervox.corpus.selection import Selection
from supervox.frontend.features import FrontEnd
from supervox.models.nap import PairRule
from supervox.models.projection import ProjectionSettings
from supervox.models.sparse import MAX_GRAM_ATOMS, Measure
from supervox.settings import Settings
from supervox.systems.atoms import AtomSettings
from supervox.systems.gmm import GmmSettings
from supervox.systems.own_gmm import OwnGmmSettings
from supervox.systems.space import SupervectorSettings

type Source = str | dict[Literal["f", "m"], str] | None


class OutsideEmbeddings(Settings):
    name: str = DEFAULT_EMBEDDINGS


type Input = FrontEnd | OutsideEmbeddings
"""What a system reads of a session."""


class Training(Selection):
    augmented: bool = False
    """Whether the sessions' augmented copies are candidates too."""


class Augmented(Training):
    augmented: bool = True


class UbmSettings(Settings):
    components: int = Field(default=512, ge=1, le=16_384)
    by_gender: bool = True
    passes: int = Field(default=10, ge=1, le=1000)
    variance_floor: float = Field(default=0.01, ge=1e-4, le=1)
    sessions: Training = Training()


class IvectorSettings(Settings):
    rank: int = Field(default=200, ge=2, le=1000)
    passes: int = Field(default=6, ge=1, le=1000)
    sessions: Augmented = Augmented()


class IsvSettings(IvectorSettings):
    rank: int = Field(default=0, ge=0, le=1000)


class Projecting(ProjectionSettings):
    unit_length: bool = True
    sessions: Augmented = Augmented()


class PldaSettings(Settings):
    passes: int = Field(default=10, ge=1, le=1000)
    smoothing: float = Field(default=0.1, ge=1e-6, le=100)
    sessions: Augmented = Augmented()


class Adaptation(Selection):
    """Background sessions of the domain in which the system will be used. Their speakers need not be known."""

    within_share: float = Field(default=0.3, ge=0, le=1)


class NapSettings(Settings):
    rank: int | None = Field(default=None, ge=0, le=2048)
    sessions: Augmented = Augmented()
    pairs: tuple[PairRule, ...] = Field(default=(PairRule(same=("speaker",)),), min_length=1, max_length=16)

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if any(one.overlaps(other) for one, other in combinations(self.pairs, 2)):
            raise ValueError(
                "two rules could apply to one pair; one must have as same a column that the other has as different"
            )
        return self


class Negatives(Training):
    max_size: int = Field(default=4000, ge=2, le=20_000)  # their Gram matrix is whole on a worker


class SvmSettings(Settings):
    negatives: Negatives = Negatives()
    keep: int | None = Field(default=None, ge=2)


class SparseBackground(Training):
    max_size: int = Field(default=0, ge=0, le=MAX_GRAM_ATOMS)  # speakers, not sessions


class SparseSettings(Settings):
    penalty: float = Field(default=0.01, ge=1e-4, le=1)
    grouped: bool = False
    atoms: AtomSettings = AtomSettings()
    background: SparseBackground = SparseBackground()
    evidence: Measure = "residual"

    @model_validator(mode="after")
    def _check_share(self) -> Self:
        if self.evidence == "share" and not self.background.max_size:
            raise ValueError("without background atoms a lone model has all the share. Set sparse.evidence=residual")
        return self


class TestCohort(Training):
    max_size: int = Field(default=4000, ge=2)


class ModelCohort(Training):
    max_size: int = Field(default=400, ge=2)  # models, not sessions
    enrol_sessions: int = Field(default=3, ge=1)


class NormSettings(Settings):
    method: Literal["none", "z", "t", "zt", "s", "as", "at"] = "z"
    top: int | None = Field(default=None, ge=2)
    z_cohort: TestCohort = TestCohort()
    t_cohort: ModelCohort = ModelCohort()

    @property
    def uses_z(self) -> bool:
        return self.method in ("z", "zt", "s", "as")

    @property
    def uses_t(self) -> bool:
        return self.method not in ("none", "z")

    def top_of(self, cohort: int) -> int | None:
        """How many members of a cohort an adaptive method takes."""
        if self.method not in ("as", "at"):
            return None
        return self.top or min(cohort, max(10, min(cohort // 4, 300)))


class Borrowed(Settings):
    """Stages to take from a system, or from an artifact for each gender, instead of training them."""

    ubm: Source = None
    ivectors: Source = None
    isv: Source = None
    nap: Source = None
    backend: Source = None
    norm: Source = None


class Design(Settings):
    """One back end, from front end to normalisation."""

    seed: int = Field(default=0, ge=0, lt=2**63)
    backend: Literal["svm", "gmm", "sparse", "own_gmm", "cosine", "plda", "linear_gmm"] = "svm"
    vectors: Literal["supervectors", "ivectors", "embeddings"] = "supervectors"
    frontend: FrontEnd = FrontEnd()
    embeddings: OutsideEmbeddings = OutsideEmbeddings()
    augment: AugmentSettings = AugmentSettings()
    ubm: UbmSettings = UbmSettings()
    ivectors: IvectorSettings = IvectorSettings()
    isv: IsvSettings = IsvSettings()
    projection: Projecting = Projecting()
    adaptation: Adaptation = Adaptation()
    plda: PldaSettings = PldaSettings()
    supervectors: SupervectorSettings = SupervectorSettings()
    nap: NapSettings = NapSettings()
    svm: SvmSettings = SvmSettings()
    gmm: GmmSettings = GmmSettings()
    sparse: SparseSettings = SparseSettings()
    own_gmm: OwnGmmSettings = OwnGmmSettings()
    norm: NormSettings = NormSettings()
    borrow: Borrowed = Borrowed()

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        supervectors, backend = self.vectors == "supervectors", self.backend
        unit_length = (self.supervectors if supervectors else self.projection).unit_length
        faults = {
            f"backend {backend} needs {'supervectors' if supervectors else 'projection'}.unit_length": (
                backend in ("sparse", "cosine") and not unit_length
            ),
            "backend plda needs vectors = ivectors or embeddings": backend == "plda" and supervectors,
            f"backend {backend} needs vectors = supervectors": self.scores_likelihoods and not supervectors,
            "norm.method at needs vectors = supervectors; use as": self.norm.method == "at" and not supervectors,
            "isv needs vectors = supervectors, and a back end that scores statistics, such as linear_gmm": (
                self.isv.rank > 0 and (self.scores_frames or not supervectors)
            ),
            "projection and adaptation need vectors = ivectors or embeddings": supervectors
            and (self.projection.whiten or self.projection.needs_speakers or bool(self.adaptation.where)),
            "adaptation needs a back end of its own, not borrow.backend": bool(
                self.adaptation.where and self.borrow.backend
            ),
            "augment needs audio, not outside embeddings": self.vectors == "embeddings"
            and bool(self.augment.copies or self.augment.speeds),
        }
        if fault := next((text for text, holds in faults.items() if holds), None):
            raise ValueError(fault)
        return self

    @property
    def input(self) -> Input:
        return self.embeddings if self.vectors == "embeddings" else self.frontend

    @property
    def variants(self) -> list[Variant]:
        degraded = (
            Variant(effects=self.augment.effects, seed=(self.seed, copy)) for copy in range(self.augment.copies)
        )
        return [*degraded, *(Variant(speed=speed) for speed in self.augment.speeds)]

    @property
    def scores_frames(self) -> bool:
        return self.backend in ("gmm", "own_gmm")

    @property
    def scores_likelihoods(self) -> bool:
        """Such back ends take supervectors as they are, without NAP or unit length."""
        return self.scores_frames or self.backend == "linear_gmm"

    @property
    def nap_rank(self) -> int:
        """The GMM back ends use no NAP, and embeddings only if it is asked for."""
        usual = 64 if self.vectors == "supervectors" else 0
        return 0 if self.scores_likelihoods else usual if self.nap.rank is None else self.nap.rank

    def vector_size(self, outside: int) -> int:
        """Before any LDA, given the size of `outside` embeddings."""
        sizes = {"supervectors": self.ubm.components * self.frontend.dimensions, "ivectors": self.ivectors.rank}
        return sizes.get(self.vectors, outside)
