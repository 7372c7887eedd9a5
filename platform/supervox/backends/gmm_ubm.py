"""The GMM-UBM likelihood ratio, over each frame's top components."""

from collections.abc import Collection

import numpy as np
from pydantic import Field

from supervox.arrays import Array, Pairs, Rows
from supervox.backends.base import BackEnd, Upstream
from supervox.engine import Engine, Output, ScoringCost, Sizes, op
from supervox.extractors import Sessions, Training
from supervox.extractors.ubm import POSTERIORS_COST, load_ubm
from supervox.models.gmm import Gmm
from supervox.models.llr import TopGaussians, likelihood_ratios
from supervox.settings import Settings
from supervox.spaces.space import write_space
from supervox.store import Digest, Parts, Piece, Store, Variable, kinds

TOP_COMPONENTS = kinds.declare(
    "top_components",
    "Adds to a part of the features, for GMM-UBM scoring.",
    kinds.SESSION,
    kinds.FRAME_COUNT,
    Variable("top_component", ("frame", "top"), "uint16", "the frame's likeliest components under the UBM"),
    Variable("log_posterior", ("frame", "top"), "float32", "their log posteriors among themselves"),
)


class GmmSettings(Settings):
    top: int = Field(default=10, ge=1, le=256)


class GmmUbm(BackEnd):
    """The GMM-UBM back end.

    A model is its KL supervector, which holds its MAP-adapted means. A test is its frames with their top components,
    which are chosen once, whatever it is scored against.
    """

    name = "gmm"
    settings_class = GmmSettings
    compares = "frames"
    tile_shape = 1024, 64  # a test is far larger than a model, so each is read for many

    @classmethod
    def train(cls, training: Training, selected: None, upstream: Upstream) -> Digest:
        return training.on.write(cls.node(training.design, space=write_space(training, upstream.extractor.encoding)))

    @classmethod
    def cost(cls, sizes: Sizes) -> ScoringCost:
        top = cls.settings_in(sizes.design).top
        frame_seconds = 3 * top * sizes.product_seconds / sizes.design.ubm.components
        tile_bytes = min(2 * cls.tile_shape[0], sizes.sessions) * 4 * sizes.elements
        return ScoringCost(sizes.mean_frames * frame_seconds, tile_bytes, dimensions={"top": top})

    def represent(self, on: Engine, sessions: Sessions, ids: Collection[str], title: str) -> Parts:
        ubm, top = self.pieces["ubm"], self.settings.top

        def compute(title: str, features: Parts) -> Parts:
            return on.extend(title, lambda piece: choose_components(ubm=ubm, top=top, features=piece), features)

        return sessions.derive(on, "components", (ubm, top), ids, compute)

    def compare(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        return score_trials(load_ubm(self.store, self.pieces["ubm"]), models["vector"], tests, pairs)


def score_trials(ubm: Gmm, supervectors: Array, tests: Rows, pairs: Pairs | None = None) -> Array:
    columns = list(map(TopGaussians, tests["features"], tests["top_component"], tests["log_posterior"]))
    if pairs is None:
        return likelihood_ratios(ubm, supervectors, np.arange(len(supervectors)), columns)
    scores = np.empty(len(pairs.tests), np.float32)
    for column, test in enumerate(columns):
        trials = np.flatnonzero(pairs.tests == column)
        scores[trials] = likelihood_ratios(ubm, supervectors, pairs.models[trials], [test])[:, 0]
    return scores


@op(TOP_COMPONENTS, POSTERIORS_COST)
def choose_components(store: Store, *, ubm: Digest, top: int, features: Piece) -> Output:
    gmm = load_ubm(store, ubm)
    chosen = (gmm.top_components(frames, top) for frames in features.rows(store)["features"])
    components, log_posteriors = zip(*chosen, strict=True)
    return Output({"session": features.ids, "top_component": components, "log_posterior": log_posteriors})
