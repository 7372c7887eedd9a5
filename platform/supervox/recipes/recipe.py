"""Every setting of a recipe."""

from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from supervox.corpus.documents import merge, validate
from supervox.corpus.selection import Selection, Where
from supervox.frontend.features import FrontEnd
from supervox.models.nap import PairRule
from supervox.models.sparse import MOST_GRAM_ATOMS, Measure
from supervox.settings import Settings
from supervox.systems.atoms import AtomSettings
from supervox.systems.calibrated import SideInformation
from supervox.systems.gmm import GmmSettings
from supervox.systems.own_gmm import OwnGmmSettings
from supervox.systems.space import SupervectorSettings

type Name = Annotated[str, Field(pattern=r"^[\w-]+$")]
type Source = str | dict[Literal["f", "m"], str] | None


class UbmSettings(Settings):
    components: int = Field(default=512, ge=1, le=16_384)
    by_gender: bool = True
    passes: int = Field(default=10, ge=1, le=1000)
    variance_floor: float = Field(default=0.01, ge=1e-4, le=1)
    sessions: Selection = Selection()


class NapSettings(Settings):
    rank: int = Field(default=64, ge=0, le=2048)
    sessions: Selection = Selection()
    pairs: tuple[PairRule, ...] = Field(default=(PairRule(same=("speaker",)),), min_length=1, max_length=16)

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if any(one.overlaps(other) for one, other in combinations(self.pairs, 2)):
            raise ValueError(
                "two rules could apply to one pair; one must have as same a column that the other has as different"
            )
        return self


class Negatives(Selection):
    max_size: int = Field(default=4000, ge=2, le=20_000)  # their Gram matrix is whole on a worker


class SvmSettings(Settings):
    negatives: Negatives = Negatives()


class SparseBackground(Selection):
    max_size: int = Field(default=0, ge=0, le=MOST_GRAM_ATOMS)  # speakers, not sessions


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


class TestCohort(Selection):
    max_size: int = Field(default=4000, ge=2)


class ModelCohort(Selection):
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
    nap: Source = None
    backend: Source = None
    norm: Source = None


class Design(Settings):
    """One back end, from front end to normalisation."""

    seed: int = Field(default=0, ge=0, lt=2**63)
    backend: Literal["svm", "gmm", "sparse", "own_gmm"] = "svm"
    frontend: FrontEnd = FrontEnd()
    ubm: UbmSettings = UbmSettings()
    supervectors: SupervectorSettings = SupervectorSettings()
    nap: NapSettings = NapSettings()
    svm: SvmSettings = SvmSettings()
    gmm: GmmSettings = GmmSettings()
    sparse: SparseSettings = SparseSettings()
    own_gmm: OwnGmmSettings = OwnGmmSettings()
    norm: NormSettings = NormSettings()
    borrow: Borrowed = Borrowed()

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if self.backend == "sparse" and not self.supervectors.unit_length:
            raise ValueError("sparse coding needs supervectors.unit_length")
        return self

    @property
    def nap_rank(self) -> int:
        """Only back ends that compare supervectors use NAP."""
        return self.nap.rank if self.backend in ("svm", "sparse") else 0


class Route(Settings):
    """The trials that take this route. Its other keys are changes to the design."""

    model_config = ConfigDict(extra="allow")

    enrol: Where = {}
    test: Where = {}


class CalibrationSettings(Settings):
    enabled: bool = False
    prior: float = Field(default=0.5, ge=1e-4, le=1 - 1e-4)
    side: SideInformation = SideInformation()
    folds: int = Field(default=4, ge=2, le=20)
    enrol_sessions: int = Field(default=3, ge=1)


class Impostors(Selection):
    max_size: int = Field(default=3000, ge=1)  # speakers, not sessions
    sessions_each: int = Field(default=4, ge=1)


class Recipe(Design):
    least_speech_seconds: float = Field(default=1, ge=0.05)
    part_minutes: float = Field(default=30, gt=0, le=240)
    routes: dict[Name, Route] = Field(default={}, max_length=60)
    fuse: dict[Name, dict[str, Any]] = Field(default={}, max_length=60)
    calibration: CalibrationSettings = CalibrationSettings()
    impostors: Impostors = Impostors()

    @property
    def calibrated(self) -> bool:
        return self.calibration.enabled or bool(self.fuse) or self.calibration.side != SideInformation()

    @property
    def members(self) -> list[str]:
        """The systems that are fused. A recipe that fuses nothing has one, without a name; likewise for routes."""
        return sorted(self.fuse) or [""]

    @property
    def all_routes(self) -> dict[str, Route]:
        return dict(sorted(self.routes.items())) or {"": Route()}

    @property
    def conditions(self) -> list[str]:
        """The columns that routes look at."""
        return sorted({column for route in self.routes.values() for column in (*route.enrol, *route.test)})

    @property
    def front_ends(self) -> list[FrontEnd]:
        """Each once, the calibration's among them."""
        designs = (self.design(member, route) for member in self.members for route in self.all_routes)
        timing = [self.frontend] if self.calibration.side.duration else []
        return list(dict.fromkeys([*(design.frontend for design in designs), *timing]))

    def lack_of_speech(self, frames: int, frontend: FrontEnd) -> str | None:
        if frames * frontend.shift_ms >= 1000 * self.least_speech_seconds:
            return None
        return f"less than {self.least_speech_seconds:g} s of speech (least_speech_seconds)" if frames else "no speech"

    def design(self, member: str, route: str) -> Design:
        values = merge(self.model_dump(include=set(Design.model_fields)), self.all_routes[route].model_extra or {})
        where = " with ".join(f"{kind}.{name}" for kind, name in (("fuse", member), ("routes", route)) if name)
        return validate(Design, merge(values, self.fuse.get(member, {})), where)
