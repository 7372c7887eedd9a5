"""Train what turns a branch's sessions into points: UBM, i-vectors or ISV, NAP and projection."""

from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from supervox.models.nap import PairWeights
from supervox.models.projection import ProjectionSettings
from supervox.pipeline.background import Background
from supervox.pipeline.borrowing import Borrower
from supervox.pipeline.sessions import Encoding, Sessions
from supervox.stages.covariances import Points, fit_projection, recentre
from supervox.stages.enrolment import sessions_of
from supervox.stages.factors import centre_on_speakers, train_factors
from supervox.stages.nap import train_nap
from supervox.stages.ubm import train_ubm
from supervox.stages.vectors import embedding_space_node, space_node
from supervox.store.parts import ids_of, select
from supervox.store.store import Digest
from supervox.systems.space import SupervectorSettings


@dataclass(frozen=True, eq=False)
class Spaces:
    """Each piece is trained, or borrowed, when it is first wanted."""

    sessions: Sessions
    background: Background
    borrowed: Borrower

    @cached_property
    def ubm(self) -> Digest:
        design, features = self.background.design, self.sessions.features
        parts = select(features.parts, self.background.ubm)
        return self.borrowed.ubm() or train_ubm(
            self.sessions.runner, parts, features.frames, design.frontend, design.ubm, design.seed
        )

    @cached_property
    def encoding(self) -> Encoding:
        design = self.background.design
        if design.vectors == "embeddings":
            return Encoding()
        if design.vectors == "ivectors":
            return Encoding(self.ubm, extractor=self.borrowed.factors("ivectors", self.ubm) or self._extractor())
        return Encoding(
            self.ubm, isv=(self.borrowed.factors("isv", self.ubm) or self._isv()) if design.isv.rank else None
        )

    @cached_property
    def plain(self) -> Digest:
        """Without NAP, projection or unit length. For supervectors, that is the KL kernel's space."""
        return self._node(None, None, unit_length=False)

    @cached_property
    def nap(self) -> Digest | None:
        design, paired = self.background.design, self.background.nap
        if not design.nap_rank:
            return None
        if borrowed := self.borrowed.nap(self.encoding):
            return borrowed
        parts = self.sessions.encoded(self.encoding, paired["session"].to_list())
        table = pl.DataFrame({"session": ids_of(parts)}).join(paired, on="session", maintain_order="left")
        columns = {column.name.removeprefix("_"): column.to_numpy() for column in table.drop("session")}
        pairs = PairWeights.of(design.nap.pairs, columns, len(table))
        size = design.vector_size(self.sessions.features.width)
        return train_nap(self.sessions.runner, parts, pairs, self.plain, design.nap_rank, design.seed, size)

    @cached_property
    def trained(self) -> Digest:
        """As the labelled background defines it."""
        if self.background.design.vectors == "supervectors":
            return self._node(self.nap, None, unit_length=self.background.design.supervectors.unit_length)
        return self._node(self.nap, self._projection, unit_length=self.background.design.projection.unit_length)

    @cached_property
    def final(self) -> Digest:
        """Centred on the domain of use, if one is named."""
        if not self.background.domain:
            return self.trained
        moved = self.domain(self._before_projection).fit("adaptation", partial(recentre, projection=self._projection))
        self.sessions.runner.name("projection", moved)
        return self._node(self.nap, moved, unit_length=self.background.design.projection.unit_length)

    def points(self, space: Digest, speakers: dict[str, int]) -> Points:
        return Points(self.sessions.runner, space, self.sessions.encoded(self.encoding, speakers), speakers)

    def domain(self, space: Digest) -> Points:
        return self.points(space, dict.fromkeys(self.background.domain, 0))

    @cached_property
    def _before_projection(self) -> Digest:
        return self._node(self.nap, None, unit_length=False)

    @cached_property
    def _projection(self) -> Digest:
        values = self.background.design.projection.model_dump(include=set(ProjectionSettings.model_fields))
        points = self.points(self._before_projection, self.background.projection)
        fitted = points.fit("projection", partial(fit_projection, projection=ProjectionSettings(**values)))
        return self.sessions.runner.name("projection", fitted)

    def _extractor(self) -> Digest:
        design, runner = self.background.design, self.sessions.runner
        statistics, settings = self.sessions.statistics(self.ubm, self.background.extractor), design.ivectors
        found = train_factors(
            runner, "i-vector", statistics, self.ubm, settings.rank, settings.passes, design.seed, None
        )
        return runner.name("extractor", found)

    def _isv(self) -> Digest:
        design, runner, speakers = self.background.design, self.sessions.runner, self.background.isv
        relevance, settings = design.supervectors.relevance, design.isv
        rests = centre_on_speakers(
            runner, speakers, self.sessions.statistics(self.ubm, sessions_of(speakers)), relevance
        )
        found = train_factors(runner, "ISV", rests, self.ubm, settings.rank, settings.passes, design.seed, relevance)
        return runner.name("isv", found)

    def _node(self, nap: Digest | None, projection: Digest | None, *, unit_length: bool) -> Digest:
        design, (ubm, extractor, isv) = self.background.design, self.encoding
        if design.vectors == "supervectors":
            settings = SupervectorSettings(relevance=design.supervectors.relevance, unit_length=unit_length)
            return self.sessions.runner.run_here(space_node(supervectors=settings, ubm=self.ubm, isv=isv, nap=nap))
        job = embedding_space_node(
            width=design.vector_size(self.sessions.features.width),
            unit_length=unit_length,
            outside=None if ubm else design.embeddings.name,
            ubm=ubm,
            extractor=extractor,
            nap=nap,
            projection=projection,
        )
        return self.sessions.runner.run_here(job)
