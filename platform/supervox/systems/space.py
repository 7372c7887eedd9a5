"""The supervector space in which models and tests are points."""

from dataclasses import dataclass

from pydantic import Field

from supervox.arrays import Array, Rows
from supervox.models.gmm import Gmm
from supervox.models.nap import project_out
from supervox.models.supervectors import supervectors, unit_length
from supervox.settings import Settings


class SupervectorSettings(Settings):
    relevance: float = Field(default=16, ge=1e-3, le=1e4)
    unit_length: bool = True


@dataclass(frozen=True, eq=False)
class Space:
    settings: SupervectorSettings
    ubm: Gmm
    nap: Rows | None = None

    def represent(self, sessions: Rows) -> Rows:
        return {"vector": self.vectors(sessions)}

    def enrol(self, sessions: Rows) -> Rows:
        return {"vector": self.vectors(sessions), "speaker": sessions["speaker"]}

    def vectors(self, sessions: Rows) -> Array:
        vectors = supervectors(self.ubm, sessions["count"], sessions["centred"], self.settings.relevance)
        if self.nap is not None:
            vectors = project_out(vectors, self.nap["direction"])
        return unit_length(vectors) if self.settings.unit_length else vectors
