"""The spaces in which models and tests are points."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from supervox.arrays import Array, Rows
from supervox.errors import SupervoxError
from supervox.models.gmm import Gmm
from supervox.models.nap import project_out
from supervox.models.projection import Projection
from supervox.models.supervectors import supervectors, unit_length
from supervox.settings import Settings


class SupervectorSettings(Settings):
    relevance: float = Field(default=16, ge=1e-3, le=1e4)
    unit_length: bool = True


class Space(ABC):
    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def vectors(self, sessions: Rows) -> Array:
        """Of single sessions, or of models' pooled ones."""

    def represent(self, sessions: Rows) -> Rows:
        return {"vector": self.vectors(sessions)}

    def enrol(self, sessions: Rows) -> Rows:
        return {"vector": self.vectors(sessions), "speaker": sessions["speaker"]}


@dataclass(frozen=True, eq=False)
class SupervectorSpace(Space):
    settings: SupervectorSettings
    ubm: Gmm
    nap: Rows | None = None

    @property
    def size(self) -> int:
        return int(self.ubm.means.size)

    def vectors(self, sessions: Rows) -> Array:
        vectors = supervectors(self.ubm, sessions["count"], sessions["centred"], self.settings.relevance)
        if self.nap is not None:
            vectors = project_out(vectors, self.nap["direction"])
        return unit_length(vectors) if self.settings.unit_length else vectors


@dataclass(frozen=True, eq=False)
class EmbeddingSpace(Space):
    """For i-vectors and outside embeddings. A model is the mean of its sessions' points."""

    width: int  # of an embedding
    nap: Rows | None = None
    projection: Projection | None = None
    unit_length: bool = False

    @property
    def size(self) -> int:
        return int(self.projection.matrix.shape[1]) if self.projection else self.width

    def vectors(self, sessions: Rows) -> Array:
        if "embeddings" not in sessions:
            return self.points(sessions["embedding"])
        means, _ = self.means(sessions)
        return unit_length(means) if self.unit_length else means

    def means(self, sessions: Rows) -> tuple[Array, Array]:
        """Each model's mean point, and its number of sessions."""
        counts = np.array(list(map(len, sessions["embeddings"])))
        points = self.points(np.concatenate(list(sessions["embeddings"])))
        return np.add.reduceat(points, np.cumsum(counts) - counts) / counts[:, None].astype(np.float32), counts

    def points(self, embeddings: Array) -> Array:
        if (found := embeddings.shape[1]) != self.width:
            raise SupervoxError(f"The embeddings have {found} values each, and the system was trained on {self.width}")
        if self.nap is not None:
            embeddings = project_out(embeddings, self.nap["direction"])
        if self.projection is not None:
            embeddings = self.projection.apply(embeddings)
        return unit_length(embeddings) if self.unit_length else embeddings
