"""One GMM trained by EM on each speaker's own frames: the baseline of Lyubimov 2011."""

from collections.abc import Collection
from functools import partial

import numpy as np
from pydantic import Field

from supervox.arrays import Array, Pairs, Rows
from supervox.backends.base import BackEnd, Upstream, load_back_end
from supervox.corpus import Enrolment
from supervox.engine import Cost, Engine, ModelSessions, Output, ScoringCost, Sizes, map_models_of_frames, op
from supervox.extractors import Sessions, Training
from supervox.extractors.ubm import load_ubm
from supervox.models.em import MIN_FRAMES_PER_GAUSSIAN, grow, refine
from supervox.models.gmm import Gmm
from supervox.settings import Settings
from supervox.store import Digest, Parts, Store, Variable, kinds, select

OWN_GMMS = kinds.declare(
    "own_gmms",
    "A part of the models that are GMMs of their own.",
    kinds.MODEL,
    Variable("component_count", ("model",), "int64", "the model's Gaussians", (("sample_dimension", "component"),)),
    Variable("weights", ("component",), "float64", "mixture weights, model after model"),
    Variable("means", ("component", "dimension"), "float64", "component means"),
    Variable("variances", ("component", "dimension"), "float64", "diagonal variances"),
    kinds.SPEAKER,
    voice_data="speaker models",
)

_PARAMETERS = "weights", "means", "variances"


class SpeakerGmmSettings(Settings):
    components: int = Field(default=32, ge=1, le=2048)
    passes: int = Field(default=10, ge=0, le=1000)
    variance_floor: float = Field(default=0.01, ge=1e-4, le=1)


class SpeakerGmm(BackEnd):
    """A score is the mean log-likelihood of a test's frames under the model, less that under the UBM."""

    name = "own_gmm"
    settings_class = SpeakerGmmSettings
    kind = kinds.declare("own_gmm", "The back end that trains a GMM for each speaker.", needs="ubm")
    compares = "frames"
    tile_shape = 256, 64

    @classmethod
    def train(cls, training: Training, selected: None, upstream: Upstream) -> Digest:
        design = training.design
        return training.on.write(cls.node(design, ubm=upstream.extractor.encoding.ubm, seed=design.seed))

    @classmethod
    def cost(cls, sizes: Sizes) -> ScoringCost:
        return ScoringCost(sizes.mean_frames * _frame_seconds(sizes), sizes.block_bytes)

    def represent(self, on: Engine, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        return select(sessions.features.parts, ids)

    def enroll(self, on: Engine, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        job = partial(train_own_gmms, system=self.digest)
        return map_models_of_frames(on, title, job, enrolment, sessions.features.parts, sessions.features.frames)

    def compare(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        ubm = load_ubm(self.store, self.pieces["ubm"])
        mixtures = list(map(Gmm, *(models[name] for name in _PARAMETERS)))
        rows, columns = pairs or Pairs.all(len(mixtures), len(tests["features"]))
        scores = np.empty(len(rows), np.float32)
        for column in np.unique(columns):
            frames = tests["features"][column].astype(np.float32)
            trials = np.flatnonzero(columns == column)
            likelihoods = np.array([mixtures[row].mean_log_likelihood(frames) for row in rows[trials]])
            scores[trials] = likelihoods - ubm.mean_log_likelihood(frames)
        return scores if pairs else scores.reshape(len(mixtures), -1)

    def fit(self, frames: Array) -> Gmm:
        """Train one speaker's GMM. A speaker with little speech gets fewer Gaussians."""
        frames = frames.astype(np.float32)
        floor = self.settings.variance_floor
        rng = np.random.default_rng(self.header.settings["seed"])
        grown, _ = grow(frames, min(self.settings.components, len(frames) // MIN_FRAMES_PER_GAUSSIAN), floor, rng)
        return refine(grown, frames, self.settings.passes, floor, rng)[0]


def _frame_seconds(sizes: Sizes) -> float:
    return sizes.posterior_seconds * int(SpeakerGmm.settings_in(sizes.design).components) / sizes.design.ubm.components


_COST = Cost(
    rows="features",
    models="enrolment",
    seconds=lambda work: 16 * work.frames * _frame_seconds(work.sizes),
    dimensions=lambda work: {"component": work.models * SpeakerGmm.settings_in(work.sizes.design).components},
)


@op(OWN_GMMS, _COST)
def train_own_gmms(store: Store, *, system: Digest, enrolment: Enrolment, features: Parts) -> Output:
    models = ModelSessions(store, enrolment, features)
    mixtures = list(map(load_back_end(store, system).fit, models.frames()))
    return models.output({name: [getattr(mixture, name) for mixture in mixtures] for name in _PARAMETERS})
