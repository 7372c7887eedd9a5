"""Linear scoring: the GMM-UBM ratio per frame, to first order in the model's offsets (Glembek et al. 2009)."""

import numpy as np

from supervox.arrays import Array, Pairs, Rows
from supervox.backends.base import OwnTestVectors, Upstream
from supervox.extractors import Training
from supervox.extractors.ubm import load_ubm
from supervox.models.gmm import Gmm
from supervox.models.linear import products
from supervox.spaces.space import write_space
from supervox.store import Digest


class LinearGmm(OwnTestVectors):
    """The back end that scores GMMs from statistics alone."""

    name = "linear_gmm"
    compares = "statistics"

    @classmethod
    def train(cls, training: Training, selected: None, upstream: Upstream) -> Digest:
        return training.on.write(cls.node(training.design, space=write_space(training, upstream.extractor.encoding)))

    def test_vectors(self, sessions: Rows) -> Array:
        return slopes(load_ubm(self.store, self.pieces["ubm"]), sessions)

    def compare(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        return products(models["vector"], tests["vector"], pairs)


def slopes(ubm: Gmm, statistics: Rows) -> Array:
    """Return the gradient of each session's mean log-likelihood with respect to a supervector."""
    frames = statistics["count"].sum(1)
    gradients = statistics["centred"] / np.sqrt(ubm.weights[:, None] * ubm.variances, dtype=np.float32)
    gradients /= frames[:, None, None]
    return np.asarray(gradients.reshape(len(frames), -1))
