"""A catalog: the sessions of a corpus, and where its lists are."""

import os
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from supervox.corpus.documents import read_toml, validate
from supervox.corpus.files import Location
from supervox.corpus.tables import FILE, read_table, refuse, standardise
from supervox.errors import SupervoxError
from supervox.settings import Settings

SPELLINGS = {
    "gender": {"f": "female woman", "m": "male man", "": "u unknown na n/a ?"},
    "side": {"a": "left", "b": "right"},
    "role": {"background": "bg", "eval": "evaluation"},
}
_ALWAYS_PRESENT = ("gender", "side", "role", "start", "end")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")


class CatalogFile(Settings):
    """What catalog.toml may hold. Paths are relative to it, and a table that it does not name has its usual name."""

    include: list[str] = []
    sessions: str | list[str] | None = None
    enroll: str | None = None
    trials: str | None = None
    probes: str | None = None
    audio_root: str | None = None
    storage_options: dict[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Catalog:
    location: Location
    sessions: pl.DataFrame
    """Standard values in the known columns, `start` and `end` as numbers, and all else as text."""
    audio_roots: dict[str, Location]  # by the table that a session came from
    lists: dict[str, list[Location]]  # `enroll`, `trials` and `probes`, not yet read

    def audio(self, sessions: pl.DataFrame) -> list[Location]:
        return [self.audio_roots[table] / path for table, path in sessions.select(FILE, "path").iter_rows()]


def read_catalog(url: str | os.PathLike[str]) -> Catalog:
    """Read a folder that holds sessions.csv or catalog.toml, or either file itself."""
    location = Location.of(url)
    tables: dict[Location, Location] = {}
    lists = _collect(location, tables, ())
    sessions = pl.concat([_read_sessions(table) for table in tables], how="diagonal")
    refuse(sessions, ~pl.col("session").is_first_distinct(), "duplicate session id", "session")
    return Catalog(location, sessions.sort("session"), {str(table): root for table, root in tables.items()}, lists)


def _collect(
    location: Location, tables: dict[Location, Location], including: tuple[Location, ...]
) -> dict[str, list[Location]]:
    """Add a catalog's tables with their audio roots, and return its lists."""
    folder, described = _describe(location)
    if len(including) > 20:
        raise SupervoxError(f"{including[0]} includes catalogs in a circle")
    folder = replace(folder, options=folder.options | described.storage_options)
    inherited = [_collect(folder / other, tables, (*including, location)) for other in described.include]
    names = _find_table(folder, "sessions") if described.sessions is None else described.sessions
    for name in [names] if isinstance(names, str) else names or []:
        table = (folder / name).resolved()
        tables[table] = folder / described.audio_root if described.audio_root else (folder / name).parent
    if not (names or inherited):
        raise SupervoxError(f"{location} is not a catalog: it has no sessions.csv, nor a catalog.toml that names one")
    lists = {}
    for kind, named in (("enroll", described.enroll), ("trials", described.trials), ("probes", described.probes)):
        own = _find_table(folder, kind) if named is None else named
        lists[kind] = (
            [(folder / own).resolved()]
            if own
            else list(dict.fromkeys(each for other in inherited for each in other[kind]))
        )
    return lists


def _describe(location: Location) -> tuple[Location, CatalogFile]:
    """A catalog's folder, and what it says of itself."""
    suffix = os.path.splitext(str(location))[1].lower()
    if suffix == ".toml":
        return location.parent, validate(CatalogFile, read_toml(location), location)
    if suffix in _TABLE_SUFFIXES:
        return location.parent, CatalogFile(sessions=location.url)
    return _describe(location / "catalog.toml") if (location / "catalog.toml").exists() else (location, CatalogFile())


def _find_table(folder: Location, stem: str) -> str | None:
    """A list under another letter case or suffix must not pass for no list at all."""
    for suffix in _TABLE_SUFFIXES:
        for name in (stem + suffix, stem.title() + suffix, stem + suffix.upper(), (stem + suffix).upper()):
            if (folder / name).exists():
                return name
    return None


def _read_sessions(location: Location) -> pl.DataFrame:
    table = read_table(location, ["session", "path"])
    has_roles = "role" in table.columns
    absent = [pl.lit(None, pl.String).alias(name) for name in _ALWAYS_PRESENT if name not in table.columns]
    table = table.with_columns(*absent, pl.col("path").str.replace_all("\\", "/", literal=True))
    for column, spellings in SPELLINGS.items():
        table = standardise(table, column, spellings, optional=column != "role" or not has_roles)
    for column in ("start", "end"):
        seconds = pl.col(column).str.replace(",", ".").cast(pl.Float64, strict=False)
        faulty = pl.col(column).is_not_null() & ~seconds.is_between(0, 1e9).fill_null(False)
        refuse(table, faulty, f"{column} must be a number of seconds, 0 or more", "session", column)
        table = table.with_columns(seconds)
    refuse(table, pl.col("end") <= pl.col("start").fill_null(0), "end must come after start", "session")
    return table
