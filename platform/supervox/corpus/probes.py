"""The lists of an identification: a gallery to enrol, and probes to name."""

from functools import cached_property

import polars as pl

from supervox.corpus.catalog import Catalog
from supervox.corpus.files import Location
from supervox.corpus.protocol import Lists, ListUrl, Protocol
from supervox.corpus.tables import read_batches, refuse
from supervox.errors import SupervoxError


class ProbeLists(Lists):
    """The probes take the place of the trial list, and each meets every model."""

    def __init__(self, catalog: Catalog, enroll: ListUrl, probes: ListUrl, *calibration: ListUrl) -> None:
        super().__init__(catalog, enroll, None, *calibration)
        self._probe_lists = catalog.lists["probes"] if probes is None else [Location.of(probes)]

    @cached_property
    def trials(self) -> pl.DataFrame:
        """A session may be repeated, so that a trial list can serve."""
        if not self._probe_lists:
            raise SupervoxError(f"{self._catalog.location} has no probes.csv. Add one, or name a list with --probes")
        batches = (
            batch for each in self._probe_lists for batch in read_batches(each, ["session"], header_optional=True)
        )
        table = pl.concat(
            (each.unique("session", keep="first", maintain_order=True) for each in batches), how="diagonal"
        )
        unknown = ~pl.col("session").is_in(self._catalog.sessions["session"].implode())
        refuse(table, unknown, "sessions that the catalog lacks", "session")
        return table.unique("session", keep="first", maintain_order=True)

    def protocol(self, trained_on: pl.DataFrame) -> Protocol:
        enrolment = self._require(self.enrolment, "--enroll")
        enrols = pl.col("session").is_in(enrolment["session"].implode())
        refuse(self.trials, enrols, "probes that also enrol a speaker of the gallery", "session")
        return Protocol(enrolment, self.trials["session"], None)
