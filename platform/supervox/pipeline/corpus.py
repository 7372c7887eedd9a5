"""From catalog rows to sessions that stages can use, finding every bad one on the way."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from supervox.corpus.audio.augmentation import Variant
from supervox.corpus.audio.segments import segments_of
from supervox.corpus.catalog import Catalog
from supervox.corpus.embeddings.matching import MatchedEmbeddings
from supervox.corpus.selection import text_of
from supervox.errors import SupervoxError, listing
from supervox.frontend.features import FrontEnd
from supervox.recipes.design import Input, OutsideEmbeddings
from supervox.recipes.recipe import Recipe
from supervox.stages.embeddings import store_embeddings
from supervox.stages.features import Features, Source, extract_features
from supervox.stages.files import identify_files
from supervox.stages.runner import Runner
from supervox.storage.files import Location
from supervox.store.parts import select

NO_AUDIO = "The catalog has no audio, so the recipe needs vectors = embeddings, and no calibration.side.duration"


@dataclass(frozen=True, eq=False)
class Corpus:
    runner: Runner
    catalog: Catalog
    features: dict[Input, Features]
    bad: pl.DataFrame  # session, path, reason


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
    return "\n".join([f"{len(sessions):,} session{'s' * (len(sessions) != 1)} cannot be used.", *lines])


@dataclass(frozen=True, eq=False)
class Needs:
    """The sessions that each input is wanted of, and those that are to be copied."""

    sessions: dict[Input, set[str]] = field(default_factory=lambda: defaultdict(set))
    copies: dict[FrontEnd, dict[Variant, set[str]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(set))
    )
    roles: dict[str, str] = field(default_factory=dict)
    """Sessions of different roles never share a part."""


@dataclass(frozen=True, eq=False)
class Identified:
    """Sessions whose files have been read for their digests, and whose outside embeddings have been found."""

    sources: list[Source]
    embeddings: dict[OutsideEmbeddings, MatchedEmbeddings]
    locations: dict[str, Location]
    problems: dict[str, tuple[object, str]]  # the file and the reason

    @property
    def audio(self) -> pl.DataFrame:
        """Without audio, a session is known by its embedding."""
        heard = {name: text for found in self.embeddings.values() for name, text in found.identities().items()}
        heard |= {source.segment.session: source.audio for source in self.sources}
        return pl.DataFrame(
            [list(heard), list(heard.values())], dict.fromkeys(("session", "audio"), pl.String), orient="col"
        )


def identify_sessions(runner: Runner, catalog: Catalog, recipe: Recipe, needs: Needs) -> Identified:
    def rows(ids: Collection[str]) -> pl.DataFrame:
        return catalog.sessions.filter(pl.col("session").is_in(list(ids)))

    embeddings = {
        each: catalog.embeddings(each.name, rows(ids))
        for each, ids in needs.sessions.items()
        if isinstance(each, OutsideEmbeddings)
    }
    table = rows(set().union(*(ids for each, ids in needs.sessions.items() if isinstance(each, FrontEnd))))
    if len(table) and table["path"].is_null().all():
        raise SupervoxError(NO_AUDIO)
    pathless, table = table.filter(pl.col("path").is_null())["session"], table.drop_nulls("path")
    found = Identified([], embeddings, dict(zip(table["session"], catalog.audio(table), strict=True)), {})
    found.problems.update(dict.fromkeys(pathless, (catalog.location, "has no path")))
    for each in embeddings.values():
        found.problems.update(each.problems)
    if table.is_empty():
        return found
    files = identify_files(runner, list(found.locations.values()))
    group = pl.concat_str([text_of(column).fill_null("") for column in ("gender", *recipe.conditions)], separator="/")
    segments = segments_of(table, (files[location].digest for location in found.locations.values()))
    for segment, conditions in zip(segments, table.select(group).to_series(), strict=True):
        location, role = found.locations[segment.session], needs.roles.get(segment.session, "eval")
        if (file := files[location]).problem:
            found.problems[segment.session] = location, file.problem
        else:
            seconds, audio = segment.length(file.seconds), segment.audio(file.seconds)
            found.sources.append(Source(segment, location, file.size, seconds, audio, f"{role}/{conditions}"))
    return found


def prepare_corpus(runner: Runner, catalog: Catalog, recipe: Recipe, needs: Needs, identified: Identified) -> Corpus:
    """Extract the features that each front end needs, and store the embeddings."""
    problems, features = dict(identified.problems), dict[Input, Features]()
    for number, source in enumerate(needs.sessions, 1):
        named = runner.on_branch(str(number) if len(needs.sessions) > 1 else "")
        if isinstance(source, OutsideEmbeddings):
            features[source] = _store(named, identified.embeddings[source], needs.roles)
        else:
            features[source] = _extract(named, recipe, source, needs, identified.sources)
        problems |= {name: (identified.locations[name], reason) for name, reason in features[source].problems.items()}
    bad = [(session, str(place), reason) for session, (place, reason) in sorted(problems.items())]
    schema = dict.fromkeys(("session", "path", "reason"), pl.String)
    return Corpus(runner, catalog, features, pl.DataFrame(bad, schema, orient="row"))


def _store(runner: Runner, found: MatchedEmbeddings, roles: Mapping[str, str]) -> Features:
    rows = defaultdict(list)
    for row, session in enumerate(found.ids):
        rows[roles.get(session, "eval")].append(row)
    parts = tuple(piece for role in sorted(rows) for piece in store_embeddings(runner, found, rows[role]))
    if parts:
        runner.name("embeddings", runner.index(parts))
    return Features(parts, {}, {}, found.vectors.shape[1])


def _extract(runner: Runner, recipe: Recipe, frontend: FrontEnd, needs: Needs, sources: list[Source]) -> Features:
    """Of the usable sessions and their usable copies. The `problems` are those of the other sessions."""

    def usable(ids: set[str], variant: Variant | None) -> Features:
        wanted = [source for source in sources if source.segment.session in ids]
        found = extract_features(runner, wanted, frontend, 60 * recipe.part_minutes, variant)
        lacks = ((session, recipe.lack_of_speech(frames, frontend)) for session, frames in found.frames.items())
        faults = {session: found.problems.get(session, lack) for session, lack in lacks if lack}
        frames = {session: count for session, count in found.frames.items() if session not in faults}
        return Features(select(found.parts, frames), frames, faults)

    originals = usable(needs.sessions[frontend], None)
    copies = [usable(ids & originals.frames.keys(), variant) for variant, ids in needs.copies[frontend].items()]
    added = tuple(piece for each in copies for piece in each.parts)
    for name, parts in (("features", originals.parts), ("augmented_features", added)):
        if parts:
            runner.name(name, runner.index(parts))
    frames = {session: count for each in (originals, *copies) for session, count in each.frames.items()}
    return Features(originals.parts + added, frames, originals.problems)
