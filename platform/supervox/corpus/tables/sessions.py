"""One table of sessions, with standard values in its known columns."""

import polars as pl

from supervox.corpus.audio.marks import with_standard_marks
from supervox.corpus.tables.table import read_table, refuse, standardise, with_absent_columns
from supervox.storage import Location

MAX_SESSIONS = 10_000_000
SPELLINGS = {
    "gender": {
        "f": "female woman women fem w feminine",
        "m": "male man men masc masculine",
        "": "u unk unknown none na n/a nan null ? -",
    },
    "side": {"a": "left l sidea channela", "b": "right r sideb channelb"},
    "role": {"background": "bg", "eval": "evaluation"},
}


def read_sessions(location: Location, *, audio: bool) -> pl.DataFrame:
    """Read a table of sessions. Without `audio`, as beside outside embeddings, it needs no paths."""
    table = with_absent_columns(read_table(location, ["path" if audio else "session"], MAX_SESSIONS), "path")
    if "session" not in table.columns:
        table = table.with_columns(
            session=pl.concat_str("path", pl.col("^(side|start)$"), separator=":", ignore_nulls=True)
        )
    return standard_sessions(table, ["session"])


def standard_sessions(table: pl.DataFrame, required: list[str]) -> pl.DataFrame:
    for column in required:
        refuse(table, pl.col(column).is_null(), f"the {column} is empty")
    table = table.drop_nulls(required)
    refuse(table, pl.col("session").str.contains(r"\p{Cc}"), "the session holds a control character or an open quote")
    has_roles = "role" in table.columns
    table = with_absent_columns(table, "gender", "side", "role", "start", "end")
    table = table.with_columns(pl.col("path").str.replace_all("\\", "/", literal=True))
    for column, spellings in SPELLINGS.items():
        table = standardise(table, column, spellings, optional=column != "role" or not has_roles)
    for column in ("start", "end"):
        seconds = pl.col(column).str.replace(",", ".").cast(pl.Float64, strict=False)
        faulty = pl.col(column).is_not_null() & ~seconds.is_between(0, 1e9).fill_null(False)
        refuse(table, faulty, f"{column} must be a number of seconds, 0 or more", "session", column)
        table = table.with_columns(seconds)
    refuse(table, pl.col("end") <= pl.col("start").fill_null(0), "end must come after start", "session")
    return with_standard_marks(table) if "speech" in table.columns else table
