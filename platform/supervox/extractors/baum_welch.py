"""The extractor for supervectors: Baum-Welch statistics, with inter-session variability (ISV) taken out on request."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from supervox.arrays import Array, Rows, concatenate
from supervox.corpus import Enrolment, require_columns, sample, sessions_of
from supervox.engine import PART_ROWS, Cost, Engine, Output, model_groups, op
from supervox.extractors.base import Encoding, Extractor, Sessions, Training
from supervox.extractors.factors import FACTORS_COST, load_factors, refined, train_factors
from supervox.extractors.ubm import collect_statistics, load_ubm
from supervox.models.factors import about_speaker
from supervox.models.supervectors import statistics_of
from supervox.recipes import Background, Design, Models, by_speaker
from supervox.store import Blocks, Digest, Parts, Store, ids_of, kinds

_MAX_ISV_SESSIONS = 256  # of one speaker, whose statistics a task holds together


class BaumWelch(Extractor):
    name = "supervectors"
    kind = kinds.UBM
    gives_embeddings = False
    uses_ubm = True

    @classmethod
    def width(cls, design: Design, outside_width: int) -> int:
        return design.ubm.components * design.frontend.dimensions

    @classmethod
    def check(cls, design: Design) -> None:
        if design.isv.rank and design.back_end.compares == "frames":
            raise ValueError("isv needs a back end that scores statistics, such as linear_gmm")
        if design.projection.whiten or design.projection.needs_speakers or design.adaptation.where:
            raise ValueError("projection and adaptation need vectors = ivectors or embeddings")

    @classmethod
    def select(cls, background: Background) -> Models:
        """Draw the speakers who train ISV's subspace."""
        design = background.design
        if not design.isv.rank or design.borrow.isv:
            return {}
        require_columns(background.catalog_columns, ["speaker"], "ISV")
        repeated = background.draw(design.isv.sessions, "isv.sessions").filter(pl.len().over("speaker") > 1)
        drawn = sample(repeated, "session", _MAX_ISV_SESSIONS, design.seed, "speaker")
        speakers = background.draw_models(by_speaker(drawn))
        reason = "one for each session of a speaker after their first"
        background.require_rank(
            "isv.rank", design.isv.rank, len(drawn) - len(speakers), reason, cls.width(design, 0) - 1
        )
        return speakers

    @classmethod
    def train(cls, training: Training, selected: Models, ubm: Digest | None) -> Encoding:
        if not training.design.isv.rank:
            return Encoding(ubm)
        isv = training.lender.factors("isv", ubm) or _train_isv(training, training.background.enrolment(selected), ubm)
        return Encoding(ubm, isv=training.on.name("isv", isv))

    @classmethod
    def made(cls, store: Store, encoding: Encoding) -> bool:
        return encoding.ubm is not None and encoding.extractor is None

    def extract(self, on: Engine, sessions: Sessions, ids: Collection[str]) -> Parts:
        ubm, _, isv = self.encoding
        if isv is None:
            return collect_statistics(on, sessions, ubm, ids)

        def compute(title: str, features: Parts) -> Parts:
            statistics = collect_statistics(on, sessions, ubm, ids_of(features))
            return on.map(title, lambda piece: compensate(ubm=ubm, isv=isv, statistics=(piece,)), statistics)

        return sessions.derive(on, "compensated", self.encoding, ids, compute)

    def encode(self, features: Sequence[Array] | Array) -> Rows:
        return self.compensated(statistics_of(load_ubm(self.store, self.encoding.ubm), features))

    def compensated(self, statistics: Rows) -> Rows:
        if (isv := self.encoding.isv) is None:
            return statistics
        relevance = self.store.header(isv).settings["relevance"]
        centred = load_factors(self.store, isv).compensate(statistics["count"], statistics["centred"], relevance)
        return {"count": statistics["count"], "centred": centred}


def _train_isv(training: Training, speakers: Enrolment, ubm: Digest | None) -> Digest:
    on, design = training.on, training.design
    relevance = design.supervectors.relevance
    statistics = collect_statistics(on, training.sessions, ubm, sessions_of(speakers))
    groups = list(model_groups(on, speakers, statistics, lambda speaker: len(speaker.sessions), PART_ROWS / 2))
    jobs = [remove_speakers(enrolment=group, statistics=rows, relevance=relevance) for group, rows in groups]
    residuals = on.run_parts("ISV statistics", jobs, (ids_of(rows) for _, rows in groups))
    return train_factors(training, "ISV", residuals, ubm, design.isv, relevance)


@op(kinds.STATISTICS, Cost(rows="statistics"))
def remove_speakers(store: Store, *, enrolment: Enrolment, statistics: Parts, relevance: float) -> Output:
    rows = concatenate(Blocks(store, statistics))
    row_of = {session: row for row, session in enumerate(ids_of(statistics))}
    centred = np.empty_like(rows["centred"])
    for speaker in enrolment.values():
        own = [row_of[session] for session in speaker.sessions]
        centred[own] = about_speaker(rows["count"][own], rows["centred"][own], relevance)
    return Output(rows | {"centred": centred})


@op(kinds.STATISTICS, FACTORS_COST)
def compensate(store: Store, *, ubm: Digest | None, isv: Digest, statistics: Parts) -> Output:
    return refined(store, statistics, BaumWelch(store, Encoding(ubm, isv=isv)).compensated)
