"""The lists of an identification: a gallery to enrol, and probes to name."""

from functools import cached_property

import polars as pl

from supervox.corpus.catalog import Catalog
from supervox.corpus.lists.protocol import Lists, ListUrl, Protocol
from supervox.corpus.tables import among, refuse
from supervox.errors import SupervoxError
from supervox.storage import Location


class ProbeLists(Lists):
    """The probes take the place of the trial list, and each meets every model."""

    def __init__(self, catalog: Catalog, enroll: ListUrl, probes: ListUrl, *calibration: ListUrl) -> None:
        super().__init__(catalog, enroll, None, *calibration)
        if probes is not None:
            self._probe_lists = [Location.of(probes)]

    @cached_property
    def trials(self) -> pl.DataFrame:
        if self.probes is None:
            raise SupervoxError(f"{self._catalog.location} has no probes.csv. Add one, or name a list with --probes")
        return self.probes

    def protocol(self, trained_on: pl.DataFrame) -> Protocol:
        enrolment = self._require(self.enrolment, "--enroll")
        enrols = among("session", enrolment["session"])
        refuse(self.trials, enrols, "probes that also enrol a speaker of the gallery", "session")
        return Protocol(enrolment, self.trials["session"], None)
