"""Two-covariance PLDA. A model's sessions count as so many draws from its speaker."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from supervox.arrays import Array, Pairs, Rows
from supervox.backends.base import OwnTestVectors, Upstream, load_back_end
from supervox.corpus import Enrolment, sessions_of
from supervox.engine import Engine, ModelSessions, Output, map_models, node_op, op
from supervox.extractors import Sessions, Training
from supervox.models.linear import products
from supervox.models.plda import Plda
from supervox.models.scatter import Scatter
from supervox.recipes import AugmentedSelection, Background, Design
from supervox.settings import Settings
from supervox.spaces.projection import fit_to_scatter, require_spread
from supervox.spaces.space import MODELS_COST
from supervox.store import Digest, Parts, Store, Variable, kept, kinds

PLDA = kinds.declare(
    "plda",
    "A two-covariance model.",
    Variable("mean", ("element",), "float64", "of the speakers' means"),
    Variable("between", ("element", "other"), "float64", "covariance of the speakers' means"),
    Variable("within", ("element", "other"), "float64", "covariance of a speaker's sessions"),
)
PLDA_MODELS = kinds.declare(
    "plda_models",
    "A part of the PLDA models.",
    kinds.MODEL,
    Variable("weight", ("model", "element"), "float32", "of the ratio's term that is linear in the test"),
    Variable("bias", ("model",), "float32", "its constant term"),
    Variable("sessions", ("model",), "int64", "how many enrolled it, which sets the quadratic term"),
    kinds.SPEAKER,
    voice_data="speaker models",
)


class PldaSettings(Settings):
    passes: int = Field(default=10, ge=1, le=1000)
    smoothing: float = Field(default=0.1, ge=1e-6, le=100)
    sessions: AugmentedSelection = AugmentedSelection()


class PldaBackEnd(OwnTestVectors):
    name = "plda"
    settings_class = PldaSettings
    kind = kinds.declare("plda_scorer", "The PLDA back end.", needs="space plda")

    @classmethod
    def check(cls, design: Design) -> None:
        if not design.extractor.gives_embeddings:
            raise ValueError("backend plda needs vectors = ivectors or embeddings")

    @classmethod
    def select(cls, background: Background) -> dict[str, int]:
        if background.design.borrow.backend:
            return {}
        speakers = background.draw_labelled(cls.settings_in(background.design).sessions, "plda.sessions")
        background.require(
            2 <= len(set(speakers.values())) < len(speakers),
            "PLDA needs two speakers, and one with several sessions. Add some, or set backend=cosine",
        )
        return speakers

    @classmethod
    def train(cls, training: Training, selected: dict[str, int], upstream: Upstream) -> Digest:
        settings = cls.settings_in(training.design)
        fitting = partial(fit_plda, passes=settings.passes, smoothing=settings.smoothing)
        plda = fit_to_scatter(training, "PLDA", fitting, upstream.extractor, upstream.spaces[0], selected)
        if upstream.domain:
            adapting = partial(adapt_plda, plda=plda, within_share=training.design.adaptation.within_share)
            plda = fit_to_scatter(training, "adaptation", adapting, upstream.extractor, upstream.space, upstream.domain)
        job = node_op("plda_node", cls.kind)(space=upstream.space, plda=training.on.name("plda", plda))
        return training.on.write(job)

    @property
    def plda(self) -> Plda:
        return _load_plda(self.store, self.pieces["plda"])

    def enroll(self, on: Engine, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        embeddings = self.extractor.extract(on, sessions, sessions_of(enrolment))
        return map_models(on, title, partial(enrol_plda, system=self.digest), enrolment, embeddings)

    def test_vectors(self, sessions: Rows) -> Array:
        return self.plda.coordinates(self.space.vectors(sessions))

    def compare(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        return log_ratios(self.plda, models, tests["vector"], pairs)


def model_terms(plda: Plda, means: Array, counts: Array) -> Rows:
    """Return the rows of models, given each one's mean point and its number of sessions."""
    weights, biases = plda.linear_terms(plda.coordinates(means), counts)
    return {"weight": weights, "bias": biases, "sessions": counts}


def log_ratios(plda: Plda, models: Rows, tests: Array, pairs: Pairs | None = None) -> Array:
    """Score tests, given in PLDA's coordinates. The bias and the quadratic term ride in the product, as columns."""
    counts, count_of_model = np.unique(models["sessions"], return_inverse=True)
    left = np.column_stack([models["weight"], models["bias"], count_of_model[:, None] == np.arange(len(counts))])
    right = np.column_stack([tests, np.ones_like(tests[:, 0]), tests**2 @ plda.curvatures(counts).T])
    return products(left, right, pairs)


@kept(8)
def _load_plda(store: Store, digest: Digest) -> Plda:
    """It is kept with its axes, which cost as much as a tile."""
    return Plda(**store.read(digest))


@op(PLDA)
def fit_plda(_store: Store, /, *, passes: int, smoothing: float, scatter: Scatter, **_points: Any) -> Output:
    return Output(asdict(Plda.fit(require_spread(scatter, within_speakers=True), passes, smoothing)))


@op(PLDA)
def adapt_plda(store: Store, /, *, plda: Digest, within_share: float, scatter: Scatter, **_points: Any) -> Output:
    return Output(asdict(_load_plda(store, plda).adapted(scatter, within_share)))


@op(PLDA_MODELS, MODELS_COST)
def enrol_plda(store: Store, *, system: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    back_end = load_back_end(store, system)
    models = ModelSessions(store, enrolment, statistics)
    return models.output(model_terms(back_end.plda, *back_end.space.means(models.embeddings())))
