"""The GMM-UBM back end."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from supervox.arrays import Array, Rows, ragged
from supervox.models.llr import Test, likelihood_ratios
from supervox.settings import Settings
from supervox.systems.interface import Pairs, Untrained
from supervox.systems.space import SupervectorSpace


class GmmSettings(Settings):
    top: int = Field(default=10, ge=1, le=256)


@dataclass(frozen=True, eq=False)
class GmmUbm(Untrained):
    """A model is its KL supervector, which holds its MAP means; a test is its frames with their top components."""

    settings: GmmSettings
    space: SupervectorSpace  # without NAP or unit length

    def represent(self, sessions: Rows) -> Rows:
        selections = [self.space.ubm.top_components(frames, self.settings.top) for frames in sessions["features"]]
        components, log_posteriors = map(ragged, zip(*selections, strict=True))
        return {"features": sessions["features"], "top_component": components, "log_posterior": log_posteriors}

    def enrol(self, sessions: Rows) -> Rows:
        return self.space.enrol(sessions)

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        ubm, vectors = self.space.ubm, models["vector"]
        each = list(map(Test, tests["features"], tests["top_component"], tests["log_posterior"]))
        if pairs is None:
            return likelihood_ratios(ubm, vectors, np.arange(len(vectors)), each)
        scores = np.empty(len(pairs.tests), np.float32)
        by_test = [np.flatnonzero(pairs.tests == column) for column in range(len(each))]
        for test, trials in zip(each, by_test, strict=True):
            scores[trials] = likelihood_ratios(ubm, vectors, pairs.models[trials], [test])[:, 0]
        return scores
