"""A recipe: a design, with its routes, fused members and calibration."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from supervox.corpus import Selection, Where
from supervox.frontend.features import FrontEnd
from supervox.recipes.design import Design, Input
from supervox.scoring.calibration import QualityMeasures
from supervox.settings import Settings
from supervox.storage import merge

type Name = Annotated[str, Field(pattern=r"^[\w-]+$")]


class Route(Settings):
    """The trials that take this route. Its other keys are changes to the design."""

    model_config = ConfigDict(extra="allow")

    enrol: Where = {}
    test: Where = {}


class CalibrationSettings(Settings):
    enabled: bool = False
    prior: float = Field(default=0.5, ge=1e-4, le=1 - 1e-4)
    equal_weights: bool = False
    side: QualityMeasures = QualityMeasures()
    folds: int = Field(default=4, ge=2, le=20)
    enrol_sessions: int = Field(default=3, ge=1)


class ImpostorSelection(Selection):
    max_size: int = Field(default=3000, ge=1)  # speakers, not sessions
    sessions_each: int = Field(default=4, ge=1)


class Recipe(Design):
    least_speech_seconds: float = Field(default=1, ge=0.05)
    part_minutes: float = Field(default=30, gt=0, le=240)
    routes: dict[Name, Route] = Field(default={}, max_length=60)
    fuse: dict[Name, dict[str, Any]] = Field(default={}, max_length=60)
    calibration: CalibrationSettings = CalibrationSettings()
    impostors: ImpostorSelection = ImpostorSelection()

    @property
    def calibrated(self) -> bool:
        return self.calibration.enabled or bool(self.fuse) or self.calibration.side != QualityMeasures()

    @property
    def members(self) -> list[str]:
        """The systems that are fused. A recipe that fuses nothing has one, without a name."""
        return sorted(self.fuse) or [""]

    @property
    def all_routes(self) -> dict[str, Route]:
        """A recipe without routes has one, without a name, that every trial takes."""
        return dict(sorted(self.routes.items())) or {"": Route()}

    @property
    def conditions(self) -> list[str]:
        """The columns that routes look at."""
        return sorted({column for route in self.routes.values() for column in (*route.enrol, *route.test)})

    @property
    def columns(self) -> list[str]:
        """The columns that routes or the calibration look at."""
        return list(dict.fromkeys([*self.conditions, *self.calibration.side.columns]))

    @property
    def inputs(self) -> list[Input]:
        """Each front end and each set of outside embeddings once, the calibration's among them."""
        designs = (self.design(member, route) for member in self.members for route in self.all_routes)
        timing = [self.frontend] if self.calibration.side.duration else []
        return list(dict.fromkeys([*(design.input for design in designs), *timing]))

    def lack_of_speech(self, frames: int, frontend: FrontEnd) -> str | None:
        if frames * frontend.shift_ms >= 1000 * self.least_speech_seconds:
            return None
        return f"less than {self.least_speech_seconds:g} s of speech (least_speech_seconds)" if frames else "no speech"

    def design(self, member: str, route: str) -> Design:
        """Return the design of a branch: the recipe's, with the route's changes and then the member's."""
        shared = self.model_dump(exclude=Recipe.model_fields.keys() - Design.model_fields.keys())
        routed = merge(shared, self.all_routes[route].model_extra or {})
        where = " with ".join(f"{kind}.{name}" for kind, name in (("fuse", member), ("routes", route)) if name)
        return Design.parse(merge(routed, self.fuse.get(member, {})), where)
