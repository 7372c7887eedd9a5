"""A catalog: the sessions of a corpus, and where its lists are."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import polars as pl

from supervox.corpus.audio.marks import with_rttm
from supervox.corpus.embeddings.files import SUFFIXES
from supervox.corpus.embeddings.matching import MatchedEmbeddings, find_embeddings
from supervox.corpus.importers import read_source
from supervox.corpus.importers.random_protocols import with_gallery, with_protocol
from supervox.corpus.importers.source import Imported, Source
from supervox.corpus.tables import FILE, LISTS, ROW, HeldTable, refuse, with_origin
from supervox.corpus.tables.sessions import MAX_SESSIONS, read_sessions, standard_sessions
from supervox.errors import SupervoxError, listing
from supervox.settings import Settings, as_list
from supervox.storage import Location, Url, merge, overlapped, read_toml, validate

DEFAULT_EMBEDDINGS = "default"
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
_MAX_INCLUDE_DEPTH = 20

type ListFiles = dict[str, list[Location]]
type EmbeddingFiles = dict[str, dict[str, tuple[Location, ...]]]
"""Files of embeddings are found by their name, and then by the table that their sessions came from."""


class CatalogFile(Settings):
    """What catalog.toml may hold. Paths are relative to it, and a table that it does not name has its usual name."""

    include: list[str] = []
    background: list[str] = []
    source: Source | None = None
    sessions: str | list[str] | None = None
    enroll: str | None = None
    trials: str | None = None
    probes: str | None = None
    rttm: str | list[str] = []
    embeddings: str | list[str] | dict[str, str | list[str]] | None = None
    audio_root: str | None = None
    storage_options: dict[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Catalog:
    location: Location
    sessions: pl.DataFrame
    """The known columns hold standard values. `start` and `end` are numbers, and all else is text."""
    audio_roots: dict[str, Location]  # by the table that a session came from
    lists: ListFiles  # `enroll`, `trials` and `probes`, not yet read
    embedding_files: EmbeddingFiles = field(default_factory=dict)

    def audio(self, sessions: pl.DataFrame) -> list[Location]:
        return [self.audio_roots[table] / path for table, path in sessions.select(FILE, "path").iter_rows()]

    def embeddings(self, name: str, sessions: pl.DataFrame) -> MatchedEmbeddings:
        if name not in self.embedding_files:
            others = f"It has: {listing(self.embedding_files)}. Set embeddings.name" if self.embedding_files else ""
            remedy = others or "Put embeddings.scp, .ark, .npz or .parquet in it, or name a file in catalog.toml"
            raise SupervoxError(f"{self.location} has no embeddings named {name}. {remedy}")
        # A background catalog's sessions were given their corpus as a prefix.
        key = pl.col("session").str.strip_prefix(pl.col("corpus") + "/") if "corpus" in sessions else pl.col("session")
        groups: dict[tuple[Location, ...], list[pl.DataFrame]] = defaultdict(list)
        for (table,), rows in sessions.group_by(FILE, maintain_order=True):
            groups[self.embedding_files[name].get(table, ())].append(rows.select("session", key=key))
        lacking = [session for rows in groups.pop((), []) for session in rows["session"]]
        found = find_embeddings({files: pl.concat(tables) for files, tables in groups.items()})
        found.problems.update(dict.fromkeys(lacking, (str(self.location), "has no embedding")))
        return found


def read_catalog(url: Url) -> Catalog:
    """Read a folder that holds sessions.csv or catalog.toml, or either file itself."""
    location = Location.of(url)
    collector = _Collector()
    lists = collector.collect(location, ())
    sessions = pl.concat(collector.tables.values(), how="diagonal")
    refuse(sessions, ~pl.col("session").is_first_distinct(), "duplicate session id", "session")
    if len(sessions) > MAX_SESSIONS:
        raise SupervoxError(f"{location} has more sessions than the limit of {MAX_SESSIONS:,}. Split the job")
    return Catalog(location, sessions.sort("session"), collector.roots, lists, collector.embeddings)


def import_source(source: Source, folder: Location) -> Imported:
    """Read a corpus's own tables, give them standard values, and draw a protocol where one is wanted."""
    imported = read_source(source, folder)
    sessions = with_origin(imported.sessions, imported.audio_root)
    sessions = sessions.with_columns(pl.exclude(FILE, ROW).cast(pl.String).replace("", None))
    imported = replace(imported, sessions=standard_sessions(sessions, ["session", "path"]).sort("session"))
    refuse(imported.sessions, ~pl.col("session").is_first_distinct(), "duplicate session id", "session")
    if source.draw and not imported.lists:
        imported = with_protocol(imported, source)
    elif source.eval_speakers:
        raise SupervoxError(f"eval_speakers is for drawing a protocol, and none is drawn for {source.root}")
    return with_gallery(imported, source) if source.gallery else imported


def held_lists(imported: Imported, location: Location) -> ListFiles:
    return {
        kind: [HeldTable(f"{location} ({kind})", table=imported.lists[kind])] if kind in imported.lists else []
        for kind in LISTS
    }


@dataclass
class _Collector:
    """The session tables of a catalog and of those it includes, each read once."""

    tables: dict[Location, pl.DataFrame] = field(default_factory=dict)
    roots: dict[str, Location] = field(default_factory=dict)
    embeddings: EmbeddingFiles = field(default_factory=dict)

    def collect(self, location: Location, including: tuple[Location, ...]) -> ListFiles:
        """Add a catalog's tables, and return its lists."""
        folder, described = _describe(location)
        if len(including) > _MAX_INCLUDE_DEPTH:
            raise SupervoxError(f"{including[0]} includes catalogs in a circle")
        folder = replace(folder, options=folder.options | described.storage_options)
        before = set(self.tables)
        inherited = [self.collect(folder / other, (*including, location)) for other in described.include]
        for other in described.background:
            self._add_background(folder / other, (*including, location))
        if described.source:
            imported = import_source(described.source, folder)
            self._add(location.resolved(), imported.sessions, imported.audio_root)
            inherited = [held_lists(imported, location)]
        names = _find_table(folder, "sessions") if described.sessions is None else described.sessions
        embeddings = _embedding_files(folder, described.embeddings)
        for name in as_list(names or []):
            root = folder / described.audio_root if described.audio_root else (folder / name).parent
            table = (folder / name).resolved()
            self._add(table, read_sessions(table, audio=not embeddings), root)
        if not (names or inherited or described.background):
            raise SupervoxError(
                f"{location} is not a catalog: it has no sessions.csv, nor a catalog.toml that names one"
            )
        added = [table for table in self.tables if table not in before]
        if described.rttm:
            self._mark(added, [folder / name for name in as_list(described.rttm)])
        for name, files in embeddings.items():
            tables = {origin: files for table in added for origin in self.tables[table][FILE].unique()}
            self.embeddings[name] = tables | self.embeddings.get(name, {})
        return {kind: _list_files(folder, kind, getattr(described, kind), inherited) for kind in LISTS}

    def _add(self, table: Location, sessions: pl.DataFrame, root: Location) -> None:
        self.tables[table] = sessions
        self.roots |= dict.fromkeys(sessions[FILE].unique(), root)

    def _add_background(self, location: Location, including: tuple[Location, ...]) -> None:
        """Add another catalog's sessions as background.

        Those of unknown speakers are left out, since they might be evaluated speakers'. Ids get their corpus as a
        prefix, since NIST's names recur between years.
        """
        other = _Collector()
        other.collect(location, including)
        for table, sessions in other.tables.items():
            if "speaker" in sessions.columns and (sessions := sessions.drop_nulls("speaker")).is_empty():
                raise SupervoxError(f"{table} cannot be background: none of its speakers is known")
            name = pl.col("session")
            if "corpus" in sessions.columns:
                name = pl.coalesce(pl.format("{}/{}", "corpus", name.str.strip_prefix(pl.col("corpus") + "/")), name)
            self.tables[table] = sessions.with_columns(session=name, role=pl.lit("background"))
        self.roots |= other.roots
        self.embeddings = merge(self.embeddings, other.embeddings)

    def _mark(self, tables: list[Location], files: list[Location]) -> None:
        marked = with_rttm(pl.concat((self.tables[table] for table in tables), how="diagonal"), files)
        for table in tables:
            self.tables[table] = marked.head(len(self.tables[table]))
            marked = marked.slice(len(self.tables[table]))


def _list_files(folder: Location, kind: str, named: str | None, inherited: list[ListFiles]) -> list[Location]:
    if own := _find_table(folder, kind) if named is None else named:
        return [(folder / own).resolved()]
    return list(dict.fromkeys(file for other in inherited for file in other[kind]))


def _embedding_files(folder: Location, named: object) -> dict[str, tuple[Location, ...]]:
    if named is None:
        found = _find_files(folder, "embeddings", SUFFIXES)
        named = [name for suffix, name in found.items() if not (suffix == ".ark" and ".scp" in found)]
    groups = named if isinstance(named, dict) else {DEFAULT_EMBEDDINGS: named}
    return {name: tuple(folder / file for file in as_list(files)) for name, files in groups.items() if files}


def _describe(location: Location) -> tuple[Location, CatalogFile]:
    """Return a catalog's folder, and the settings of its catalog.toml or their defaults."""
    suffix = os.path.splitext(location.name)[1].lower()
    if suffix == ".toml":
        return location.parent, validate(CatalogFile, read_toml(location), location)
    if suffix in _TABLE_SUFFIXES:
        return location.parent, CatalogFile(sessions=location.url)
    return _describe(location / "catalog.toml") if (location / "catalog.toml").exists() else (location, CatalogFile())


def _find_table(folder: Location, stem: str) -> str | None:
    return next(iter(_find_files(folder, stem, _TABLE_SUFFIXES).values()), None)


def _find_files(folder: Location, stem: str, suffixes: Sequence[str]) -> dict[str, str]:
    """Find a file for each suffix. Other letter cases are tried, so that such a file does not pass for absent."""
    cases = [
        (suffix, name)
        for suffix in suffixes
        for name in (stem + suffix, stem.title() + suffix, stem + suffix.upper(), (stem + suffix).upper())
    ]
    found: dict[str, str] = {}
    for suffix, name in compress(cases, overlapped(lambda case: (folder / case[1]).exists(), cases)):
        found.setdefault(suffix, name)
    return found
