"""Every setting of a recipe."""

from typing import Literal

from pydantic import Field

from supervox.corpus.selection import Selection
from supervox.frontend.features import FrontEnd
from supervox.settings import Settings
from supervox.systems.space import SupervectorSettings


class UbmSettings(Settings):
    components: int = Field(default=512, ge=1, le=16_384)
    by_gender: bool = True
    passes: int = Field(default=10, ge=1, le=1000)
    variance_floor: float = Field(default=0.01, ge=1e-4, le=1)
    sessions: Selection = Selection()


class NapSettings(Settings):
    rank: int = Field(default=64, ge=0, le=2048)
    sessions: Selection = Selection()


class Negatives(Selection):
    max_size: int = Field(default=4000, ge=1, le=20_000)  # their Gram matrix is whole on a worker


class SvmSettings(Settings):
    negatives: Negatives = Negatives()


class Cohort(Selection):
    max_size: int = Field(default=4000, ge=2)


class NormSettings(Settings):
    method: Literal["none", "z"] = "z"
    z_cohort: Cohort = Cohort()


class Recipe(Settings):
    seed: int = Field(default=0, ge=0, lt=2**63)
    least_speech_seconds: float = Field(default=1, ge=0.05)
    part_minutes: float = Field(default=30, gt=0, le=240)
    frontend: FrontEnd = FrontEnd()
    ubm: UbmSettings = UbmSettings()
    supervectors: SupervectorSettings = SupervectorSettings()
    nap: NapSettings = NapSettings()
    svm: SvmSettings = SvmSettings()
    norm: NormSettings = NormSettings()
