"""A branch's background sessions, from which its stages select what they train on."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.corpus import STRANGER, UNKNOWN, Enrollee, Enrolment, Selection, sample, with_origins
from supervox.corpus.audio.copies import copies_of
from supervox.errors import SupervoxError
from supervox.recipes.design import Design, TrainingSelection

type Models = Mapping[str, Sequence[str]]
"""The sessions of each background model, which is named after a session of its speaker."""


class Background:
    """Selections are made twice: before any audio is read, to learn what is needed, and again to train.

    The second time, `frames` has the sessions and copies that have enough speech. The `held_out` speakers may train
    the UBM, but nothing after it.
    """

    def __init__(
        self,
        design: Design,
        sessions: pl.DataFrame,
        held_out: Collection[str] = (),
        frames: Mapping[str, int] | None = None,
    ) -> None:
        self.design = design
        self.frames = frames
        self.catalog_columns = sessions.clear()
        # Speakers are numbered by their first session, so that renaming one changes no key.
        number = pl.col("session").min().over("speaker").rank("dense")
        self.everyone = with_origins(sessions).with_columns(_person=number)
        self.sessions = self.everyone.filter(~pl.col("speaker").is_in(list(held_out)))
        self.speaker_of: dict[str, int] = dict(self.everyone.select("session", "_person").iter_rows())
        """A copy has the number of its original's speaker, at whatever speed."""
        self.candidates: set[str] = set()
        """Every session that a selection could draw, or draw a copy of."""
        self.copied: set[str] = set()
        self.shortages: list[str] = []

    def match(self, selection: Selection, setting: str, among: pl.DataFrame | None = None) -> pl.DataFrame:
        """Return the rows that a selection could draw, with their augmented copies if it takes those."""
        found = selection.candidates(self.sessions if among is None else among, setting)
        self.candidates.update(found["session"])
        if not (isinstance(selection, TrainingSelection) and selection.augmented and self.design.variants):
            return found
        self.copied.update(found["session"])
        copies = copies_of(found, self.design.variants)
        if self.frames is not None:
            copies = copies.filter(pl.col("session").is_in(list(self.frames)))
        self.speaker_of.update(copies.select("session", "_person").iter_rows())
        return pl.concat([found, copies])

    def draw(self, selection: Selection, setting: str, among: pl.DataFrame | None = None) -> pl.DataFrame:
        """Return the rows that a selection draws. `setting` is its name, for messages."""
        return sample(self.match(selection, setting, among), "session", selection.max_size, self.design.seed)

    def draw_ids(self, selection: Selection, setting: str) -> list[str]:
        return self.draw(selection, setting)["session"].to_list()

    def draw_labelled(self, selection: Selection, setting: str) -> dict[str, int]:
        """Draw sessions of known speakers, each with a number for its speaker. A copy at another speed is another's."""
        known = self.sessions.filter(~pl.col("speaker").str.starts_with(UNKNOWN))
        if known.is_empty():
            raise SupervoxError(f"{setting} needs sessions whose speaker is known, and the background has none")
        drawn = by_speaker(self.draw(selection, setting, known))
        return dict(zip(drawn["session"], drawn["model"].rank("dense"), strict=True))

    def draw_models(self, rows: pl.DataFrame, max_models: int | None = None) -> Models:
        """Draw some of the models that the rows' `model` column names."""
        return dict(sample(rows, "model", max_models, self.design.seed).group_by("model").agg("session").iter_rows())

    def speakers(self, sessions: Collection[str]) -> Array:
        return np.array([self.speaker_of.get(session, STRANGER) for session in sessions], np.int64)

    def enrolment(self, models: Models) -> Enrolment:
        return {name: Enrollee(tuple(sessions), self.speaker_of[name]) for name, sessions in models.items()}

    def require(self, enough: object, shortage: str) -> None:
        """Note a shortage unless there is enough. All of a recipe's shortages are reported together."""
        if not enough:
            self.shortages.append(shortage)

    def require_rank(
        self, setting: str, rank: int, max_rank: int, reason: str, dimensions: int, *, optional: bool = True
    ) -> None:
        """Note a rank that the sessions, for this `reason`, or the vectors' `dimensions` cannot support."""
        remedy = "Lower it (0 turns it off)" if optional else "Lower it"
        self.require(
            rank <= max_rank,
            f"{setting} is {rank}, but the background allows at most {max_rank}: {reason}. {remedy}, or add some",
        )
        self.require(
            rank <= max(dimensions, 0),
            f"{setting} is {rank}, but the vectors' dimensions allow only {dimensions}. {remedy}",
        )


def by_speaker(rows: pl.DataFrame) -> pl.DataFrame:
    """Add a `model` for each speaker."""
    return rows.with_columns(model=pl.col("session").min().over("speaker"))
