"""Choosing sessions by their columns, and sampling them by seed."""

import polars as pl
from pydantic import ConfigDict, Field

from supervox.errors import SupervoxError, listing
from supervox.hashing import fraction
from supervox.settings import Settings


class Selection(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    where: dict[str, str | list[str]] = {}
    max_size: int | None = Field(default=None, ge=1)

    def choose(self, sessions: pl.DataFrame, seed: int, setting: str) -> pl.DataFrame:
        """The matching sessions. Whether one is sampled follows from its id, not from its row."""
        for typed, wanted in self.where.items():
            column = typed.strip().lower()
            if column not in sessions.columns:
                raise SupervoxError(f"{setting}.where selects by {column}, but the catalog has no such column")
            values = [value.lower() for value in ([wanted] if isinstance(wanted, str) else wanted)]
            cells = sessions[column].cast(pl.String)
            sessions = sessions.filter(cells.str.to_lowercase().is_in(values))
            if sessions.is_empty():
                present = listing(cells.drop_nulls().unique().sort().head(20)) or "no value"
                raise SupervoxError(
                    f"{setting}.where selects no session: none has {column} = {listing(values)}; found {present}"
                )
        if self.max_size is None or len(sessions) <= self.max_size:
            return sessions
        draws = pl.Series([fraction(f"{seed}:{session}") for session in sessions["session"]])
        return sessions.filter(draws.rank("ordinal") <= self.max_size)
