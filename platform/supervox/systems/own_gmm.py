"""One GMM trained on each speaker's own frames: the baseline of Lyubimov 2011."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from supervox.arrays import Array, Rows, ragged
from supervox.models.em import MIN_FRAMES_PER_GAUSSIAN, grow, refine
from supervox.models.gmm import Gmm
from supervox.settings import Settings
from supervox.systems.interface import Pairs, Untrained

_PARAMETERS = "weights", "means", "variances"


class OwnGmmSettings(Settings):
    components: int = Field(default=32, ge=1, le=2048)
    passes: int = Field(default=10, ge=0, le=1000)
    variance_floor: float = Field(default=0.01, ge=1e-4, le=1)


@dataclass(frozen=True, eq=False)
class OwnGmm(Untrained):
    """The score is the mean log-likelihood of a test's frames under the model, less that under the UBM."""

    settings: OwnGmmSettings
    ubm: Gmm
    seed: int

    def represent(self, sessions: Rows) -> Rows:
        return {"features": sessions["features"]}

    def enrol(self, sessions: Rows) -> Rows:
        mixtures = list(map(self._train, sessions["features"]))
        models = {name: ragged(getattr(each, name) for each in mixtures) for name in _PARAMETERS}
        return models | {"speaker": sessions["speaker"]}

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        mixtures, frames = list(map(Gmm, *(models[name] for name in _PARAMETERS))), tests["features"]
        rows, columns = pairs or np.indices((len(mixtures), len(frames))).reshape(2, -1)
        scores = np.empty(len(rows), np.float32)
        for column in np.unique(columns):
            test, trials = frames[column].astype(np.float32), np.flatnonzero(columns == column)
            scores[trials] = np.array(
                [mixtures[row].mean_log_likelihood(test) for row in rows[trials]]
            ) - self.ubm.mean_log_likelihood(test)
        return scores if pairs else scores.reshape(-1, len(frames))

    def _train(self, frames: Array) -> Gmm:
        """A speaker with little speech gets fewer Gaussians."""
        frames, floor, rng = frames.astype(np.float32), self.settings.variance_floor, np.random.default_rng(self.seed)
        gmm, _ = grow(frames, min(self.settings.components, len(frames) // MIN_FRAMES_PER_GAUSSIAN), floor, rng)
        return refine(gmm, frames, self.settings.passes, floor, rng)[0]
