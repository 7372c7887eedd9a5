"""The settings of one branch, from front end to normalisation. Back ends and extractors add sections of their own."""

from collections.abc import Mapping
from functools import cache
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import ConfigDict, Field, create_model, model_validator

from supervox.corpus import DEFAULT_EMBEDDINGS, Selection
from supervox.corpus.audio.augmentation import AugmentSettings, Variant
from supervox.errors import SupervoxError
from supervox.frontend.features import FrontEnd
from supervox.models.nap import PairRule
from supervox.models.projection import ProjectionSettings
from supervox.plugins import BACK_ENDS, EXTRACTORS, built_in_plugins, find_plugin
from supervox.settings import Settings
from supervox.storage import validate

if TYPE_CHECKING:
    from supervox.backends.base import BackEnd
    from supervox.extractors.base import Extractor

type Lender = str | dict[Literal["f", "m"], str] | None


class OutsideEmbeddings(Settings):
    name: str = DEFAULT_EMBEDDINGS


type Input = FrontEnd | OutsideEmbeddings
"""What a system reads of a session."""


class TrainingSelection(Selection):
    augmented: bool = False
    """Whether the sessions' augmented copies are candidates too."""


class AugmentedSelection(TrainingSelection):
    augmented: bool = True


class UbmSettings(Settings):
    components: int = Field(default=512, ge=1, le=16_384)
    by_gender: bool = True
    passes: int = Field(default=10, ge=1, le=1000)
    variance_floor: float = Field(default=0.01, ge=1e-4, le=1)
    sessions: TrainingSelection = TrainingSelection()


class SupervectorSettings(Settings):
    relevance: float = Field(default=16, ge=1e-3, le=1e4)
    unit_length: bool = True


class FactorSettings(Settings):
    rank: int = Field(default=0, ge=0, le=1000)
    passes: int = Field(default=6, ge=1, le=1000)
    sessions: AugmentedSelection = AugmentedSelection()


class ProjectionStage(ProjectionSettings):
    unit_length: bool = True
    sessions: AugmentedSelection = AugmentedSelection()


class Adaptation(Selection):
    """Background sessions of the domain in which the system will be used. Their speakers need not be known."""

    within_share: float = Field(default=0.3, ge=0, le=1)


class NapSettings(Settings):
    rank: int | None = Field(default=None, ge=0, le=2048)
    sessions: AugmentedSelection = AugmentedSelection()
    pairs: tuple[PairRule, ...] = Field(default=(PairRule(same=("speaker",)),), min_length=1, max_length=16)

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if any(one.overlaps(other) for one, other in combinations(self.pairs, 2)):
            raise ValueError(
                "two rules could apply to one pair; one must have as same a column that the other has as different"
            )
        return self


class TestCohort(TrainingSelection):
    max_size: int = Field(default=4000, ge=2)


class ModelCohort(TrainingSelection):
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
        """Return how many members of a cohort an adaptive method takes."""
        if self.method not in ("as", "at"):
            return None
        return self.top or min(cohort, max(10, min(cohort // 4, 300)))


class Borrowed(Settings):
    """Stages to take from a system, or from an artifact for each gender, instead of training them."""

    ubm: Lender = None
    ivectors: Lender = None
    isv: Lender = None
    nap: Lender = None
    backend: Lender = None
    norm: Lender = None


class Design(Settings):
    """One branch. Make it with `parse`, which adds the plug-ins' sections."""

    model_config = ConfigDict(defer_build=True)

    seed: int = Field(default=0, ge=0, lt=2**63)
    backend: str = "svm"
    vectors: str = "supervectors"
    frontend: FrontEnd = FrontEnd()
    augment: AugmentSettings = AugmentSettings()
    ubm: UbmSettings = UbmSettings()
    isv: FactorSettings = FactorSettings()
    supervectors: SupervectorSettings = SupervectorSettings()
    nap: NapSettings = NapSettings()
    projection: ProjectionStage = ProjectionStage()
    adaptation: Adaptation = Adaptation()
    norm: NormSettings = NormSettings()
    borrow: Borrowed = Borrowed()

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str) -> Self:
        """Check the values. Another package's section is added only if they name it, so that it changes no key."""
        names = {*built_in_plugins(), *values.keys() - cls.model_fields.keys()}
        try:
            for setting, registry in (("backend", BACK_ENDS), ("vectors", EXTRACTORS)):
                names.add(registry.require(str(values.get(setting, cls.model_fields[setting].default))).name)
        except SupervoxError as error:
            raise SupervoxError(f"{source}: {error}") from None
        plugins = filter(None, map(find_plugin, sorted(names)))
        model: type[Self] = _with_sections(cls, *(plugin for plugin in plugins if plugin.settings_class))
        return validate(model, values, source)

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        self.back_end.check(self)
        self.extractor.check(self)
        if self.adaptation.where and self.borrow.backend:
            raise ValueError("adaptation needs a back end of its own, not borrow.backend")
        return self

    @property
    def back_end(self) -> type["BackEnd"]:
        return BACK_ENDS.require(self.backend)  # type: ignore[no-any-return]

    @property
    def extractor(self) -> type["Extractor"]:
        return EXTRACTORS.require(self.vectors)  # type: ignore[no-any-return]

    @property
    def input(self) -> Input:
        return self.extractor.input(self)

    @property
    def variants(self) -> list[Variant]:
        """The augmented copies that are made of a background session."""
        degraded = (
            Variant(effects=self.augment.effects, seed=(self.seed, copy)) for copy in range(self.augment.copies)
        )
        return [*degraded, *(Variant(speed=speed) for speed in self.augment.speeds)]

    @property
    def unit_length(self) -> bool:
        return self.projection.unit_length if self.extractor.gives_embeddings else self.supervectors.unit_length

    @property
    def nap_rank(self) -> int:
        """Only points get NAP: supervectors by default, and embeddings if it is asked for."""
        if self.back_end.compares != "points":
            return 0
        default = 0 if self.extractor.gives_embeddings else 64
        return default if self.nap.rank is None else self.nap.rank


@cache
def _with_sections(base: type[Design], *plugins: Any) -> Any:
    sections: dict[str, Any] = {plugin.name: (plugin.settings_class, plugin.settings_class()) for plugin in plugins}
    return create_model(base.__name__, __base__=base, **sections)
