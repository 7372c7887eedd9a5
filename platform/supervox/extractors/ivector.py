"""The i-vector extractor: a total variability model over a UBM's statistics."""

from collections.abc import Collection, Sequence

from pydantic import Field

from supervox.arrays import Array, Rows
from supervox.engine import Engine, Output, op
from supervox.extractors.base import Encoding, Extractor, Sessions, Training
from supervox.extractors.factors import FACTORS_COST, load_factors, refined, train_factors
from supervox.extractors.ubm import collect_statistics, load_ubm
from supervox.models.supervectors import statistics_of
from supervox.recipes import Background, Design, FactorSettings
from supervox.store import Digest, Parts, Store, ids_of, kinds


class IvectorSettings(FactorSettings):
    rank: int = Field(default=200, ge=2, le=1000)


class IvectorExtractor(Extractor):
    name = "ivectors"
    settings_class = IvectorSettings
    kind = kinds.FACTORS
    uses_ubm = True

    @classmethod
    def width(cls, design: Design, outside_width: int) -> int:
        return int(cls.settings_in(design).rank)

    @classmethod
    def select(cls, background: Background) -> list[str]:
        design = background.design
        if design.borrow.ivectors:
            return []
        settings = cls.settings_in(design)
        ids = background.draw_ids(settings.sessions, "ivectors.sessions")
        elements = design.ubm.components * design.frontend.dimensions
        background.require_rank(
            "ivectors.rank", settings.rank, len(ids) - 1, "fewer than its sessions", elements, optional=False
        )
        return ids

    @classmethod
    def train(cls, training: Training, selected: list[str], ubm: Digest | None) -> Encoding:
        extractor = training.lender.factors("ivectors", ubm)
        if extractor is None:
            statistics = collect_statistics(training.on, training.sessions, ubm, selected)
            extractor = train_factors(training, "i-vector", statistics, ubm, cls.settings_in(training.design))
        return Encoding(ubm, training.on.name("extractor", extractor))

    def extract(self, on: Engine, sessions: Sessions, ids: Collection[str]) -> Parts:
        ubm, extractor, _ = self.encoding

        def compute(title: str, features: Parts) -> Parts:
            statistics = collect_statistics(on, sessions, ubm, ids_of(features))
            return on.map(
                title, lambda piece: extract_ivectors(ubm=ubm, extractor=extractor, statistics=(piece,)), statistics
            )

        return sessions.derive(on, "ivectors", self.encoding, ids, compute)

    def encode(self, features: Sequence[Array] | Array) -> Rows:
        return self.ivectors(statistics_of(load_ubm(self.store, self.encoding.ubm), features))

    def ivectors(self, statistics: Rows) -> Rows:
        model = load_factors(self.store, self.encoding.extractor)
        return {"embedding": model.means(statistics["count"], statistics["centred"])}


@op(kinds.EMBEDDINGS, FACTORS_COST)
def extract_ivectors(store: Store, *, ubm: Digest | None, extractor: Digest | None, statistics: Parts) -> Output:
    return refined(store, statistics, IvectorExtractor(store, Encoding(ubm, extractor)).ivectors)
