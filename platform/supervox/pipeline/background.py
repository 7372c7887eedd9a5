"""Which background sessions train which piece of a branch."""

from collections.abc import Collection

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.corpus.audio.copies import copies_of
from supervox.corpus.selection import UNKNOWN, Selection, require_columns, sample, text_of, with_models, with_origins
from supervox.corpus.tables.reading import refuse
from supervox.errors import SupervoxError
from supervox.recipes.design import Design, NapSettings, Training
from supervox.stages.enrolment import Enrolment, Model
from supervox.stages.features import Features
from supervox.systems.interface import STRANGER

_MAX_ISV_SESSIONS = 256  # of one speaker, whose statistics a task holds together


class Background:
    """One branch's sessions. The `held_out` speakers and their copies may train the UBM, but nothing after it.

    With `features`, copies that came out with too little speech are left out.
    """

    def __init__(
        self, design: Design, sessions: pl.DataFrame, held_out: Collection[str] = (), features: Features | None = None
    ) -> None:
        self.design, self.features, self._columns = design, features, sessions.clear()
        self.candidates: set[str] = set()
        """Every session that a selection could draw, or draw a copy of."""
        self.copied: set[str] = set()
        # Numbered by first session, so that renaming a speaker changes no key.
        table = with_origins(sessions).with_columns(_person=pl.col("session").min().over("speaker").rank("dense"))
        self._speaker_of = dict(zip(table["session"], table["_person"], strict=True))
        self.ubm = (
            [] if design.vectors == "embeddings" else _ids(self._draw(table, design.ubm.sessions, "ubm.sessions"))
        )

        table = table.filter(~pl.col("speaker").is_in(list(held_out)))
        if table.is_empty():
            raise SupervoxError("no speaker is left when those that calibrate are held out")
        self._divide_for_vectors(table)
        self._divide_for_scoring(table)

    def speakers(self, sessions: Collection[str]) -> Array:
        """A copy has the number of its original's speaker, at whatever speed."""
        return np.array([self._speaker_of.get(session, STRANGER) for session in sessions], np.int64)

    def _divide_for_vectors(self, table: pl.DataFrame) -> None:
        design = self.design
        self.nap = pl.DataFrame()
        self.extractor: list[str] = []
        self.isv: Enrolment = {}
        self.projection: dict[str, int] = {}
        self.domain: list[str] = []
        if design.vectors == "ivectors" and not design.borrow.ivectors:
            self.extractor = _ids(self._draw(table, design.ivectors.sessions, "ivectors.sessions"))
        if design.isv.rank and not design.borrow.isv:
            require_columns(self._columns, ["speaker"], "ISV")
            found = self._draw(table, design.isv.sessions, "isv.sessions").filter(pl.len().over("speaker") > 1)
            self.isv = self._models(_by_speaker(sample(found, "session", _MAX_ISV_SESSIONS, design.seed, "speaker")))
        if design.nap_rank and not design.borrow.nap:
            columns = [column for rule in design.nap.pairs for column in rule.same + rule.different]
            require_columns(self._columns, list(dict.fromkeys(columns)), f"NAP (nap.rank is {design.nap_rank})")
            self.nap = _paired(self._draw(table, design.nap.sessions, "nap.sessions"), design.nap)
        if design.vectors != "supervectors" and not design.borrow.backend:
            selection, setting = design.projection.sessions, "projection.sessions"
            if design.projection.needs_speakers:
                self.projection = self._labelled(table, selection, setting)
            else:
                self.projection = dict.fromkeys(_ids(self._draw(table, selection, setting)), 0)
            if design.adaptation.where:
                self.domain = _ids(self._draw(table, design.adaptation, "adaptation"))

    def _divide_for_scoring(self, table: pl.DataFrame) -> None:
        design = self.design
        self.negatives: list[str] = []
        self.plda: dict[str, int] = {}
        self.atoms: Enrolment = {}
        self.z_cohort: list[str] = []
        self.t_cohort: Enrolment = {}
        if design.backend == "svm":
            self.negatives = _ids(self._draw(table, design.svm.negatives, "svm.negatives"))
        if design.backend == "plda" and not design.borrow.backend:
            self.plda = self._labelled(table, design.plda.sessions, "plda.sessions")
        if design.backend == "sparse" and (selection := design.sparse.background).max_size:
            found = _by_speaker(self._match(table, selection, "sparse.background"))
            found = sample(found, "session", design.sparse.atoms.most, design.seed, "model")
            self.atoms = self._models(found, selection.max_size)
        if design.norm.uses_z:
            self.z_cohort = _ids(self._draw(table, design.norm.z_cohort, "norm.z_cohort"))
        if design.norm.uses_t:
            cohort = design.norm.t_cohort
            enrolment = with_models(self._match(table, cohort, "norm.t_cohort"), cohort.enrol_sessions)
            self.t_cohort = self._models(enrolment, cohort.max_size)

    def _labelled(self, table: pl.DataFrame, selection: Selection, setting: str) -> dict[str, int]:
        """Each session's speaker, of those that are known. Here a copy at another speed is another's."""
        if (known := table.filter(~pl.col("speaker").str.starts_with(UNKNOWN))).is_empty():
            raise SupervoxError(f"{setting} needs sessions whose speaker is known, and the background has none")
        found = _by_speaker(self._draw(known, selection, setting))
        return dict(zip(found["session"], found["model"].rank("dense"), strict=True))

    def _models(self, enrolment: pl.DataFrame, most: int | None = None) -> Enrolment:
        """Each model is named after a session of its speaker."""
        models = sample(enrolment, "model", most, self.design.seed).group_by("model").agg("session")
        return {name: Model(tuple(ids), self._speaker_of[name]) for name, ids in models.iter_rows()}

    def _match(self, table: pl.DataFrame, selection: Selection, setting: str) -> pl.DataFrame:
        found = selection.candidates(table, setting)
        self.candidates.update(_ids(found))
        if not (isinstance(selection, Training) and selection.augmented and self.design.variants):
            return found
        self.copied.update(_ids(found))
        copies = copies_of(found, self.design.variants)
        if self.features:
            copies = copies.filter(pl.col("session").is_in(list(self.features.frames)))
        self._speaker_of.update(zip(copies["session"], copies["_person"], strict=True))
        return pl.concat([found, copies])

    def _draw(self, table: pl.DataFrame, selection: Selection, setting: str) -> pl.DataFrame:
        return sample(self._match(table, selection, setting), "session", selection.max_size, self.design.seed)


def _paired(table: pl.DataFrame, nap: NapSettings) -> pl.DataFrame:
    """The sessions that some rule pairs, with each value in the rules' columns as a number."""
    columns = list(dict.fromkeys(column for rule in nap.pairs for column in rule.same + rule.different))
    for column in columns:
        refuse(table, pl.col(column).is_null(), f"nap.pairs needs the {column} of these sessions", "session")
    values = {name: pl.col(name) if name == "speaker" else text_of(name) for name in columns}
    numbered = table.select(
        "session", **{f"_{name}": pl.col("session").min().over(value).rank("dense") for name, value in values.items()}
    )
    return numbered.filter(pl.any_horizontal(group_size(rule.same) > 1 for rule in nap.pairs))


def group_size(same: Collection[str]) -> pl.Expr:
    return pl.len().over(pl.col("session").is_null(), *(f"_{name}" for name in same))


def _by_speaker(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(model=pl.col("session").min().over("speaker"))


def _ids(table: pl.DataFrame) -> list[str]:
    return table["session"].to_list()
