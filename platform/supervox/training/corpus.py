"""From catalog rows to features, finding every bad session on the way."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from supervox.corpus import Catalog, text_of
from supervox.corpus.audio.augmentation import Variant
from supervox.corpus.audio.segments import segments_of
from supervox.corpus.embeddings.matching import MatchedEmbeddings
from supervox.engine import Engine
from supervox.errors import SupervoxError, listing
from supervox.extractors import Features
from supervox.extractors.cepstra import AudioSession, Extracted, extract_features
from supervox.extractors.files import identify_files
from supervox.extractors.precomputed import store_embeddings
from supervox.frontend.features import FrontEnd
from supervox.recipes import Input, OutsideEmbeddings, Recipe
from supervox.store import select
from supervox.system import Node, Table

NO_AUDIO = "The catalog has no audio, so the recipe needs vectors = embeddings, and no calibration.side.duration"


class BadSessionsError(SupervoxError):
    """`sessions` lists each one with its file and the reason."""

    def __init__(self, sessions: pl.DataFrame) -> None:
        self.sessions = sessions
        remedy = "Mend or remove them, or pass --skip-bad to go on without them. Finished work is stored."
        super().__init__(f"{describe_bad(sessions)}\n{remedy}")


def describe_bad(sessions: pl.DataFrame) -> str:
    files = sessions.group_by("reason", "path", maintain_order=True).agg("session")
    lines = [
        f"  {reason}: {listing(f'{listing(names)} ({path})' for _, path, names in rows.iter_rows())}"
        for (reason,), rows in files.group_by("reason", maintain_order=True)
    ]
    noun = "session" if len(sessions) == 1 else "sessions"
    return "\n".join([f"{len(sessions):,} {noun} cannot be used.", *lines])


@dataclass(frozen=True, eq=False)
class Needs:
    """The sessions that each input is wanted of, and those that are to be copied."""

    sessions: dict[Input, set[str]] = field(default_factory=lambda: defaultdict(set))
    copies: dict[FrontEnd, dict[Variant, set[str]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(set))
    )
    roles: dict[str, str] = field(default_factory=dict)
    """Sessions of different roles never share a part."""

    def add(self, tree: Node, *routed: Table) -> None:
        """Add what a tree will read of these models or tests."""
        for source, sessions in (need for table in routed for need in tree.needs(table)):
            self.sessions[source] |= sessions


@dataclass(frozen=True, eq=False)
class Identified:
    """Sessions whose files have been read for their digests, and whose outside embeddings have been found."""

    sessions: list[AudioSession] = field(default_factory=list)
    embeddings: dict[OutsideEmbeddings, MatchedEmbeddings] = field(default_factory=dict)
    problems: dict[str, tuple[object, str]] = field(default_factory=dict)  # the file and the reason

    @property
    def audio(self) -> pl.DataFrame:
        """Each `session` with what identifies its `audio`. One without audio is known by its embedding."""
        audio = {name: text for found in self.embeddings.values() for name, text in found.identities().items()}
        audio |= {session.segment.session: session.segment.audio(session.file.seconds) for session in self.sessions}
        schema = dict.fromkeys(("session", "audio"), pl.String)
        return pl.DataFrame([list(audio), list(audio.values())], schema, orient="col")


def identify_sessions(on: Engine, catalog: Catalog, recipe: Recipe, needs: Needs) -> Identified:
    def rows(ids: Collection[str]) -> pl.DataFrame:
        return catalog.sessions.filter(pl.col("session").is_in(list(ids)))

    table = rows(set().union(*(ids for source, ids in needs.sessions.items() if isinstance(source, FrontEnd))))
    pathless = table.filter(pl.col("path").is_null())["session"]
    found = Identified(problems=dict.fromkeys(pathless, (catalog.location, "has no path")))
    for source, ids in needs.sessions.items():
        if isinstance(source, OutsideEmbeddings):
            found.embeddings[source] = catalog.embeddings(source.name, rows(ids))
            found.problems.update(found.embeddings[source].problems)
    if table.is_empty():
        return found
    if len(pathless) == len(table):
        raise SupervoxError(NO_AUDIO)

    table = table.drop_nulls("path")
    locations = catalog.audio(table)
    files = list(map(identify_files(on, locations).__getitem__, locations))
    conditions = pl.concat_str([text_of(name).fill_null("") for name in ("gender", *recipe.conditions)], separator="/")
    segments = segments_of(table, (file.digest for file in files))
    for segment, file, condition in zip(segments, files, table.select(conditions).to_series(), strict=True):
        if file.problem:
            found.problems[segment.session] = file.location, file.problem
        else:
            found.sessions.append(
                AudioSession(segment, file, f"{needs.roles.get(segment.session, 'eval')}/{condition}")
            )
    return found


def prepare_features(
    on: Engine, recipe: Recipe, needs: Needs, identified: Identified
) -> tuple[dict[Input, Features], pl.DataFrame]:
    """Return each input's features, and each bad `session` with its `path` and the `reason`."""
    problems = dict(identified.problems)
    location_of = {session.segment.session: session.file.location for session in identified.sessions}
    features: dict[Input, Features] = {}
    for number, source in enumerate(needs.sessions, 1):
        numbered = on.within(str(number) if len(needs.sessions) > 1 else "")
        if isinstance(source, OutsideEmbeddings):
            features[source] = _store(numbered, identified.embeddings[source], needs.roles)
            continue
        parts, frames, faults = _extract(numbered, recipe, source, needs, identified.sessions)
        features[source] = Features(parts, frames)
        problems |= {session: (location_of[session], reason) for session, reason in faults.items()}
    bad = [(session, str(place), reason) for session, (place, reason) in sorted(problems.items())]
    return features, pl.DataFrame(bad, dict.fromkeys(("session", "path", "reason"), pl.String), orient="row")


def _store(on: Engine, embeddings: MatchedEmbeddings, roles: Mapping[str, str]) -> Features:
    rows = defaultdict(list)
    for row, session in enumerate(embeddings.ids):
        rows[roles.get(session, "eval")].append(row)
    parts = tuple(piece for role in sorted(rows) for piece in store_embeddings(on, embeddings, rows[role]))
    if parts:
        on.name_table("embeddings", parts)
    return Features(parts, outside_width=embeddings.vectors.shape[1])


def _extract(on: Engine, recipe: Recipe, frontend: FrontEnd, needs: Needs, sessions: list[AudioSession]) -> Extracted:
    """Return the features of the usable sessions and of their usable copies, and the other sessions' problems."""

    def usable(ids: set[str], variant: Variant | None) -> Extracted:
        wanted = [session for session in sessions if session.segment.session in ids]
        found = extract_features(on, wanted, frontend, 60 * recipe.part_minutes, variant)
        lacks = ((session, recipe.lack_of_speech(frames, frontend)) for session, frames in found.frames.items())
        faults = {session: found.problems.get(session, lack) for session, lack in lacks if lack}
        frames = {session: count for session, count in found.frames.items() if session not in faults}
        return Extracted(select(found.parts, frames), frames, faults)

    originals = usable(needs.sessions[frontend], None)
    copies = [usable(ids & originals.frames.keys(), variant) for variant, ids in needs.copies[frontend].items()]
    added = tuple(piece for copy in copies for piece in copy.parts)
    for name, parts in (("features", originals.parts), ("augmented_features", added)):
        if parts:
            on.name_table(name, parts)
    frames = {session: count for found in (originals, *copies) for session, count in found.frames.items()}
    return Extracted(originals.parts + added, frames, originals.problems)
