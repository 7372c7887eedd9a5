"""Who trains, who enrols and what is tested: a catalog's lists, read and checked against it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from supervox.corpus.catalog import Catalog
from supervox.corpus.tables import (
    among,
    read_batches,
    read_table,
    refuse,
    with_absent_columns,
    with_standard_labels,
)
from supervox.errors import SupervoxError
from supervox.storage import Location, Url

type ListUrl = Url | None

_PAIR = pl.col("model").hash(1) ^ pl.col("session").hash(2)
"""This hash of a trial finds the few rows whose text is worth comparing."""


@dataclass(frozen=True, eq=False)
class Protocol:
    enrolment: pl.DataFrame  # model, session
    tests: pl.Series  # session ids
    trials: pl.DataFrame | None  # model, session and perhaps label; None for all models against all tests

    @cached_property
    def sessions(self) -> pl.Series:
        return pl.concat([self.enrolment["session"], self.tests]).unique()

    @cached_property
    def models(self) -> dict[str, list[str]]:
        """Map each model to its enrolment sessions, in order."""
        return dict(self.enrolment.group_by("model").agg(pl.col("session").sort()).sort("model").iter_rows())

    @classmethod
    def listed(cls, enrolment: pl.DataFrame, trials: pl.DataFrame) -> "Protocol":
        """Make the protocol of a trial list. Only the models that some trial names are enrolled."""
        return cls(
            enrolment.filter(among("model", trials["model"].unique())),
            trials["session"].unique(),
            trials,
        )

    @property
    def has_trials(self) -> bool:
        return not (self.enrolment.is_empty() or self.tests.is_empty())

    def narrowed(self, models: pl.Series, tests: pl.Series) -> "Protocol":
        wanted = among("model", models)
        if self.trials is None:
            return Protocol(self.enrolment.filter(wanted), tests, None)
        return Protocol.listed(self.enrolment, self.trials.filter(wanted, among("session", tests)))

    def without(self, sessions: pl.Series) -> tuple["Protocol", pl.DataFrame]:
        """Return the protocol that can be scored without these sessions, and the trials that cannot."""
        usable = ~among("session", sessions)
        enrolment = self.enrolment.filter(usable)
        enrolled = among("model", enrolment["model"])
        if self.trials is not None:
            lost = self.trials.filter(~(usable & enrolled)).select("model", "session")
            return Protocol.listed(enrolment, self.trials.filter(usable & enrolled)), lost
        models = self.enrolment.select(pl.col("model").unique().sort())
        tests = self.tests.to_frame()
        lost = pl.concat(
            [
                models.filter(~enrolled).join(tests, how="cross"),
                models.filter(enrolled).join(tests.filter(~usable), how="cross"),
            ]
        )
        return Protocol(enrolment, tests.filter(usable)["session"], None), lost


class Lists:
    """A catalog's lists, or those named in their place. Each is read when first needed."""

    def __init__(
        self,
        catalog: Catalog,
        enroll: ListUrl = None,
        trials: ListUrl = None,
        calibration_enroll: ListUrl = None,
        calibration_trials: ListUrl = None,
    ) -> None:
        if calibration_enroll is not None and calibration_trials is None:
            raise SupervoxError("--calibration-enroll needs --calibration-trials")
        self._catalog = catalog
        self._enroll = catalog.lists["enroll"] if enroll is None else [Location.of(enroll)]
        self._trial_lists = catalog.lists["trials"] if trials is None else [Location.of(trials)]
        self._probe_lists = catalog.lists["probes"]
        self._calibration = calibration_enroll, calibration_trials

    def background(self) -> pl.DataFrame:
        """Select the sessions that may train a system."""
        sessions = self._catalog.sessions
        chosen = pl.col("role") == "background"
        if sessions["role"].has_nulls():
            lists = [table["session"] for table in (self.enrolment, self.trials, self.probes) if table is not None]
            lists.append(self.calibration.sessions if self.calibration else sessions["session"].clear())
            listed = among("session", pl.concat(lists).unique())
            if "speaker" in sessions.columns:
                listed = listed.any().over("speaker") | pl.col("speaker").is_null()
            chosen = chosen.fill_null(~listed)
        return sessions.filter(chosen)

    def protocol(self, trained_on: pl.DataFrame) -> Protocol:
        """Without a trial list, the tests are the sessions that do not enrol, train the system or have the role to."""
        enrolment = self._require(self.enrolment, "--enroll")
        if self.trials is not None:
            return _joined(enrolment, self.trials)
        others = pl.concat([_shared(self._catalog, trained_on)["session"], enrolment["session"]])
        tests = self._catalog.sessions.filter(pl.col("role").ne_missing("background"), ~among("session", others))
        if tests.is_empty():
            raise SupervoxError("There is no trial list, and no session to test: each is background or enrols a model")
        return Protocol(enrolment, tests["session"], None)

    def evaluated(self) -> Protocol:
        """Gather the sessions that `score` or `identify` would take from the lists, for a command that trains."""
        nobody = pl.DataFrame(schema={"model": pl.String, "session": pl.String})
        enrolment = nobody if self.enrolment is None else self.enrolment
        if self.trials is not None and self.probes is None:
            return Protocol.listed(enrolment, self.trials)
        tests = [table["session"] for table in (nobody, self.trials, self.probes) if table is not None]
        return Protocol(enrolment, pl.concat(tests).unique(), None)

    @cached_property
    def calibration(self) -> Protocol | None:
        enroll, url = self._calibration
        if url is None:
            return None
        trials = self._read([Location.of(url)], labelled=True)
        if trials is None or "label" not in trials.columns:
            raise SupervoxError(f"{Location.of(url)} has no labels, which calibration needs")
        enrolment = self.enrolment if enroll is None else self._read([Location.of(enroll)])
        return _joined(self._require(enrolment, "--calibration-enroll"), trials.sort("model", "session"))

    @cached_property
    def enrolment(self) -> pl.DataFrame | None:
        return self._read(self._enroll)

    @cached_property
    def trials(self) -> pl.DataFrame | None:
        return self._read(self._trial_lists, labelled=True)

    @cached_property
    def probes(self) -> pl.DataFrame | None:
        """Read the probes. A session may be repeated, so that a trial list can serve."""
        if not self._probe_lists:
            return None
        batches = (
            batch for file in self._probe_lists for batch in read_batches(file, ["session"], header_optional=True)
        )
        table = pl.concat(
            (batch.unique("session", keep="first", maintain_order=True) for batch in batches), how="diagonal"
        )
        unknown = ~among("session", self._catalog.sessions["session"])
        refuse(table, unknown, "sessions that the catalog lacks", "session")
        return table.unique("session", keep="first", maintain_order=True)

    def _require(self, enrolment: pl.DataFrame | None, option: str) -> pl.DataFrame:
        if enrolment is None:
            raise SupervoxError(f"{self._catalog.location} has no enroll.csv. Add one, or name a list with {option}")
        return enrolment

    def _read(self, locations: list[Location], *, labelled: bool = False) -> pl.DataFrame | None:
        if not locations:
            return None
        table = pl.concat([read_table(file, ["model", "session"]) for file in locations], how="diagonal", rechunk=False)
        unknown = ~among("session", self._catalog.sessions["session"])
        refuse(table, unknown, "sessions that the catalog lacks", "session")
        refuse(_duplicates(table), pl.lit(True), "duplicate rows", "model", "session")
        return with_standard_labels(table) if labelled else table


def _duplicates(table: pl.DataFrame) -> pl.DataFrame:
    """Select the rows that repeat an earlier one. Only those whose hash another row shares are compared."""
    pairs = np.sort(table.select(_PAIR).to_series().to_numpy())
    repeated = pl.Series(pairs[1:][pairs[1:] == pairs[:-1]])
    suspects = table.filter(_PAIR.is_in(repeated.implode())) if len(repeated) else table.clear()
    return suspects.filter(~pl.struct("model", "session").is_first_distinct())


def _joined(enrolment: pl.DataFrame, trials: pl.DataFrame) -> Protocol:
    refuse(trials, ~among("model", enrolment["model"].unique()), "models that the enrolment list lacks", "model")
    own = trials.filter(_PAIR.is_in(enrolment.select(_PAIR).to_series().implode())).join(
        enrolment, on=["model", "session"], how="semi", maintain_order="left"
    )
    refuse(own, pl.lit(True), "trials that test a model on a session that enrols it", "model", "session")
    return Protocol.listed(enrolment, trials)


def _shared(catalog: Catalog, trained_on: pl.DataFrame) -> pl.DataFrame:
    """Find the catalog's sessions that trained. Ids may coincide between corpora, so speakers must match too."""
    return with_speakers(catalog.sessions).join(
        with_speakers(trained_on), on=["session", "speaker"], how="semi", nulls_equal=True
    )


def with_speakers(sessions: pl.DataFrame) -> pl.DataFrame:
    """Select `session` and `speaker`, which is null where the catalog does not say."""
    return with_absent_columns(sessions, "speaker").select("session", "speaker")
