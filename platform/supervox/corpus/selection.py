"""Choosing sessions by their columns, sampling them by seed, and grouping them into models."""

from collections.abc import Sequence
from typing import Annotated, Any

import polars as pl
from pydantic import BeforeValidator, Field

from supervox.corpus.tables import meanings, with_absent_columns
from supervox.corpus.tables.sessions import SPELLINGS
from supervox.errors import SupervoxError, listing
from supervox.hashing import fraction
from supervox.settings import Settings, as_list

UNKNOWN = "\t"
"""This starts the made-up name of a speaker whom the catalog does not name."""


def _as_lists(where: Any) -> Any:
    if not isinstance(where, dict):
        return where
    typed = {
        column.strip().lower(): [str(value).lower() for value in as_list(values)] for column, values in where.items()
    }
    return {
        column: [meanings(SPELLINGS.get(column, {})).get(value, value) for value in values]
        for column, values in typed.items()
    }


type Where = Annotated[dict[str, list[str]], BeforeValidator(_as_lists)]
"""The values that each of some columns may have, in any letter case."""


class Selection(Settings):
    where: Where = {}
    max_size: int | None = Field(default=None, ge=1)

    def candidates(self, sessions: pl.DataFrame, setting: str) -> pl.DataFrame:
        found = sessions.filter(matches(sessions, self.where, f"{setting}.where"))
        if found.is_empty():
            wanted = " and ".join(f"{column} = {' or '.join(values)}" for column, values in self.where.items())
            present = sessions.select(pl.concat_str(list(self.where), separator="/")).to_series().drop_nulls().unique()
            others = listing(present.sort().head(20)) or "no value"
            raise SupervoxError(f"{setting}.where selects no session: none has {wanted}; found {others}")
        return found


def matches(sessions: pl.DataFrame, where: Where, setting: str) -> pl.Expr:
    require_columns(sessions, list(where), setting)
    tests = (text_of(column).is_in(values).fill_null(False) for column, values in where.items())
    return pl.all_horizontal(pl.col("session").is_not_null(), *tests)


def text_of(column: str) -> pl.Expr:
    """Give a column's values as lower-case text, which is how conditions compare them."""
    return pl.col(column).cast(pl.String).str.to_lowercase()


def require_columns(sessions: pl.DataFrame, columns: Sequence[str], setting: str) -> None:
    if absent := [column for column in columns if column not in sessions.columns]:
        raise SupervoxError(f"{setting} needs the column {listing(absent)}, which the catalog lacks")


def sample(table: pl.DataFrame, column: str, most: int | None, seed: int, within: str | None = None) -> pl.DataFrame:
    """Keep the rows of at most `most` of a column's values. A draw depends on the value and the seed, not the row."""
    if most is None or (within is None and len(table) <= most):
        return table
    place = pl.col("_draw").rank("dense")
    drawn = table.with_columns(_draw=draws(table[column], seed))
    return drawn.filter((place.over(within) if within else place) <= most).drop("_draw")


def draws(names: pl.Series, seed: int | str) -> pl.Series:
    """Give each name a pseudo-random number from 0 to 1 that depends only on it and the seed."""
    return pl.Series([fraction(f"{seed}:{name}") for name in names], dtype=pl.Float64)


def with_origins(sessions: pl.DataFrame) -> pl.DataFrame:
    """Fill in `speaker` and `recording`: an unknown speaker is the session's own, and a file is one recording."""
    return with_absent_columns(sessions, "speaker", "recording").with_columns(
        speaker=pl.coalesce("speaker", UNKNOWN + pl.col("session")),
        recording=pl.coalesce("recording", "path", "session"),
    )


def with_models(sessions: pl.DataFrame, length: int, alike: Sequence[str] = ()) -> pl.DataFrame:
    """Add `model`: runs of up to `length` sessions of one speaker and recording, named after their first."""
    together = list(dict.fromkeys(["speaker", "recording", *alike]))
    numbered = sessions.sort("session").with_columns(_run=pl.int_range(pl.len()).over(together) // length)
    return numbered.with_columns(model=pl.col("session").first().over(*together, "_run")).drop("_run")
