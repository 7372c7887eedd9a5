"""The supervector space in which vector back ends work."""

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

    def represent(self, statistics: Rows) -> Rows:
        return {"vector": self.vectors(statistics)}

    def vectors(self, statistics: Rows) -> Array:
        vectors = supervectors(self.ubm, statistics["count"], statistics["centred"], self.settings.relevance)
        if self.nap is not None:
            vectors = project_out(vectors, self.nap["direction"])
        return unit_length(vectors) if self.settings.unit_length else vectors
