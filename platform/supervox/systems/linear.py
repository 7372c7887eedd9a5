"""Back ends whose score is an inner product, with little or nothing to train."""

from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array, Rows
from supervox.models.linear import products
from supervox.models.plda import Plda
from supervox.systems.interface import Pairs, Untrained
from supervox.systems.space import EmbeddingSpace, Space, SupervectorSpace


@dataclass(frozen=True, eq=False)
class Cosine(Untrained):
    space: Space  # of unit length

    def represent(self, sessions: Rows) -> Rows:
        return self.space.represent(sessions)

    def enrol(self, sessions: Rows) -> Rows:
        return self.space.enrol(sessions)

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        return products(models["vector"], tests["vector"], pairs)


@dataclass(frozen=True, eq=False)
class LinearGmm(Cosine):
    """The GMM-UBM ratio per frame, to first order in the model's offsets (Glembek et al. 2009)."""

    space: SupervectorSpace  # without NAP or unit length

    def represent(self, sessions: Rows) -> Rows:
        ubm, frames = self.space.ubm, sessions["count"].sum(1)
        slopes = sessions["centred"] / np.sqrt(ubm.weights[:, None] * ubm.variances, dtype=np.float32)
        slopes /= frames[:, None, None]
        return {"vector": slopes.reshape(len(frames), -1)}


@dataclass(frozen=True, eq=False)
class PldaScorer(Untrained):
    """A model's sessions count as so many draws from its speaker."""

    space: EmbeddingSpace
    plda: Plda

    def represent(self, sessions: Rows) -> Rows:
        return {"vector": self.plda.coordinates(self.space.vectors(sessions))}

    def enrol(self, sessions: Rows) -> Rows:
        means, counts = self.space.means(sessions)
        weights, biases = self.plda.linear_terms(self.plda.coordinates(means), counts)
        return {"weight": weights, "bias": biases, "sessions": counts, "speaker": sessions["speaker"]}

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        """The bias and the quadratic term ride in the product, as a few more columns."""
        counts, kinds = np.unique(models["sessions"], return_inverse=True)
        vectors = tests["vector"]
        left = np.column_stack([models["weight"], models["bias"], kinds[:, None] == np.arange(len(counts))])
        right = np.column_stack([vectors, np.ones_like(vectors[:, 0]), vectors**2 @ self.plda.curvatures(counts).T])
        return products(left, right, pairs)
