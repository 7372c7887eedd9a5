"""From catalog rows to sessions that stages can use, finding every bad one on the way."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from supervox.corpus.catalog import Catalog
from supervox.corpus.files import Location
from supervox.corpus.segments import segments_of
from supervox.corpus.selection import text_of
from supervox.errors import SupervoxError, listing
from supervox.frontend.features import FrontEnd
from supervox.recipes.recipe import Recipe
from supervox.stages.features import Features, Source, extract_features
from supervox.stages.files import identify_files
from supervox.stages.gmm import add_top_components
from supervox.stages.runner import Runner
from supervox.stages.statistics import collect_statistics
from supervox.store.parts import Parts, Piece, select
from supervox.store.store import Digest


@dataclass(frozen=True, eq=False)
class Sessions:
    """One front end's features, as one branch sees them.

    What follows from features is computed for whole parts, so that branches which want different
    sessions of a part still share the work.
    """

    runner: Runner
    features: Features
    role: str
    speakers: Mapping[str, int] | None = None
    """For background sessions that are tested: each one's speaker within the branch's background."""
    tests: Parts | None = None
    """The sessions as the back end represents them, where a published system has that instead of their features."""
    _derived: dict[tuple[object, ...], dict[Digest, Piece]] = field(default_factory=dict)

    def statistics(self, ubm: Digest, ids: Collection[str]) -> Parts:
        return self._derive(
            "statistics", (ubm,), ids, lambda title, parts: collect_statistics(self.runner, title, parts, ubm)
        )

    def top_components(self, ubm: Digest, top: int, ids: Collection[str]) -> Parts:
        return self._derive(
            "components", (ubm, top), ids, lambda title, parts: add_top_components(self.runner, title, parts, ubm, top)
        )

    def _derive(
        self, name: str, key: tuple[object, ...], ids: Collection[str], compute: Callable[[str, Parts], Parts]
    ) -> Parts:
        wanted, known = frozenset(ids), self._derived.setdefault(key, {})
        parts = [piece for piece in self.features.parts if not wanted.isdisjoint(piece.ids)]
        if new := tuple(piece for piece in parts if piece.part not in known):
            known.update(zip((piece.part for piece in new), compute(f"{self.role} {name}", new), strict=True))
            self.runner.name(f"{self.role}_{name}", self.runner.index(tuple(known.values())))
        return select([known[piece.part] for piece in parts], wanted)


@dataclass(frozen=True, eq=False)
class Corpus:
    runner: Runner
    catalog: Catalog
    features: dict[FrontEnd, Features]
    bad: pl.DataFrame  # session, path, reason


class BadSessionsError(SupervoxError):
    """`sessions` lists each one with its file and the reason."""

    def __init__(self, sessions: pl.DataFrame) -> None:
        self.sessions = sessions
        remedy = "Mend or remove them, or pass --skip-bad to go on without them. Finished work is stored."
        super().__init__(f"{describe_bad(sessions)}\n{remedy}")


def describe_bad(sessions: pl.DataFrame) -> str:
    described = sessions.group_by("reason", maintain_order=True).agg(pl.format("{} ({})", "session", "path"))
    lines = [f"  {reason}: {listing(names)}" for reason, names in described.iter_rows()]
    return "\n".join([f"{len(sessions):,} session{'s' * (len(sessions) != 1)} cannot be used.", *lines])


@dataclass(frozen=True, eq=False)
class Identified:
    """Sessions whose files have been read for their digests."""

    sources: list[Source]
    locations: dict[str, Location]
    problems: dict[str, str]

    @property
    def audio(self) -> pl.DataFrame:
        rows = [(source.segment.session, source.audio) for source in self.sources]
        return pl.DataFrame(rows, dict.fromkeys(("session", "audio"), pl.String), orient="row")


def identify_sessions(
    runner: Runner, catalog: Catalog, recipe: Recipe, needs: Mapping[FrontEnd, set[str]], roles: Mapping[str, str]
) -> Identified:
    """Sessions of different roles never share a part."""
    table = catalog.sessions.filter(pl.col("session").is_in(list(set().union(*needs.values()))))
    found = Identified([], dict(zip(table["session"], catalog.audio(table), strict=True)), {})
    files = identify_files(runner, list(found.locations.values()))
    group = pl.concat_str([text_of(column).fill_null("") for column in ("gender", *recipe.conditions)], separator="/")
    segments = segments_of(table, (files[location].digest for location in found.locations.values()))
    for segment, conditions in zip(segments, table.select(group).to_series(), strict=True):
        location, role = found.locations[segment.session], roles.get(segment.session, "eval")
        if (file := files[location]).problem:
            found.problems[segment.session] = file.problem
        else:
            seconds, audio = segment.length(file.seconds), segment.audio(file.seconds)
            found.sources.append(Source(segment, location, file.size, seconds, audio, f"{role}/{conditions}"))
    return found


def prepare_corpus(
    runner: Runner, catalog: Catalog, recipe: Recipe, needs: Mapping[FrontEnd, set[str]], identified: Identified
) -> Corpus:
    """Extract the features that each front end needs."""
    sources, locations, problems = identified.sources, identified.locations, dict(identified.problems)
    features = {}
    for number, (frontend, ids) in enumerate(needs.items(), 1):
        named = runner.on_branch(str(number) if len(needs) > 1 else "")
        wanted = [source for source in sources if source.segment.session in ids]
        found = extract_features(named, wanted, frontend, 60 * recipe.part_minutes)
        for session, frames in found.frames.items():
            if lack := recipe.lack_of_speech(frames, frontend):
                problems[session] = found.problems.get(session, lack)
        features[frontend] = replace(found, parts=select(found.parts, found.frames.keys() - problems.keys()))
        if features[frontend].parts:
            named.name("features", runner.index(features[frontend].parts))
    bad = [(session, str(locations[session]), reason) for session, reason in sorted(problems.items())]
    return Corpus(
        runner,
        catalog,
        features,
        pl.DataFrame(bad, dict.fromkeys(("session", "path", "reason"), pl.String), orient="row"),
    )
