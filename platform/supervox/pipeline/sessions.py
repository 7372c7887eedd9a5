"""From catalog rows to sessions that stages can use, finding every bad one on the way."""

from collections.abc import Collection
from dataclasses import dataclass, field

import polars as pl

from supervox.corpus.audio import Segment
from supervox.corpus.catalog import Catalog
from supervox.errors import SupervoxError, listing
from supervox.recipes.recipe import Recipe
from supervox.stages.features import Source, extract_features
from supervox.stages.files import identify_files
from supervox.stages.runner import Runner
from supervox.stages.statistics import collect_statistics
from supervox.store.parts import Parts, select
from supervox.store.store import Digest


@dataclass(frozen=True, eq=False)
class Sessions:
    """Sessions that are worked on together. Their statistics are collected once, whoever asks."""

    runner: Runner
    features: Parts
    frames: dict[str, int]
    role: str = ""
    _statistics: dict[Digest, Parts] = field(default_factory=dict)

    def within(self, sessions: pl.Series, role: str, branch: str) -> "Sessions":
        return Sessions(self.runner.on_branch(branch), select(self.features, sessions.to_list()), self.frames, role)

    def statistics(self, ubm: Digest, sessions: Collection[str]) -> Parts:
        if ubm not in self._statistics:
            parts = collect_statistics(self.runner, f"{self.role} statistics", self.features, ubm)
            self.runner.name(f"{self.role}_statistics", self.runner.index(parts))
            self._statistics[ubm] = parts
        return select(self._statistics[ubm], sessions)


class BadSessionsError(SupervoxError):
    """`sessions` lists each one with its file and the reason."""

    def __init__(self, sessions: pl.DataFrame) -> None:
        self.sessions = sessions
        described = sessions.group_by("reason", maintain_order=True).agg(pl.format("{} ({})", "session", "path"))
        lines = [f"  {reason}: {listing(names)}" for reason, names in described.iter_rows()]
        count = f"{len(sessions):,} session{'s' * (len(sessions) != 1)}"
        remedy = "Mend or remove them, or pass --skip-bad to go on without them. Finished work is stored."
        super().__init__("\n".join([f"{count} cannot be used.", *lines, remedy]))


def prepare_sessions(
    runner: Runner, catalog: Catalog, roles: dict[str, pl.Series], recipe: Recipe
) -> tuple[Sessions, pl.DataFrame]:
    """Extract the features of each role's sessions. Returns the sound ones, and a table of the others."""
    table = pl.concat(
        catalog.sessions.filter(pl.col("session").is_in(ids.implode())).with_columns(role=pl.lit(role))
        for role, ids in roles.items()
    )
    locations = catalog.audio(table)
    files = identify_files(runner, locations)
    sources, problems = [], {}
    columns = table.select("session", "side", "start", "end", "role", "gender")
    for (session, side, start, end, role, gender), location in zip(columns.iter_rows(), locations, strict=True):
        if (file := files[location]).problem:
            problems[session] = file.problem
        else:
            seconds = max(0, min(end or file.seconds, file.seconds) - (start or 0))
            sources.append(
                Source(Segment(session, file.digest, side, start or None, end), location, seconds, f"{role}/{gender}")
            )

    features = extract_features(runner, sources, recipe.frontend, 60 * recipe.part_minutes)
    least = recipe.least_speech_seconds
    for session, frames in features.frames.items():
        if frames * recipe.frontend.shift_ms < 1000 * least:
            scarce = f"less than {least:g} s of speech (least_speech_seconds)" if frames else "no speech"
            problems[session] = features.problems.get(session, scarce)
    if sound := select(features.parts, features.frames.keys() - problems.keys()):
        runner.name("features", runner.index(sound))
    bad = [
        (session, str(location), problems[session])
        for session, location in zip(table["session"], locations, strict=True)
        if session in problems
    ]
    return Sessions(runner, sound, features.frames), pl.DataFrame(
        bad, dict.fromkeys(("session", "path", "reason"), pl.String), orient="row"
    )
