"""`run`, `train` and `score`: everything is checked, then features are extracted, then the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from supervox.cluster.pool import Pool
from supervox.corpus.catalog import Catalog
from supervox.corpus.protocol import Lists, Protocol, refuse_leaks
from supervox.errors import SupervoxError, listing
from supervox.pipeline.background import divide_background
from supervox.pipeline.score import Scores, route_models, score_protocol
from supervox.pipeline.sessions import BadSessionsError, Sessions, prepare_sessions
from supervox.pipeline.train import train_system
from supervox.pipeline.trained import Trained
from supervox.recipes.recipe import Recipe
from supervox.stages.progress import Progress
from supervox.stages.runner import Runner
from supervox.store.lease import Lease
from supervox.store.store import Digest, Store


@dataclass(frozen=True)
class Workplace:
    store: Store
    pool: Pool
    progress: Progress
    skip_bad: bool

    @contextmanager
    def prepared(self, catalog: Catalog, recipe: Recipe, **roles: pl.Series) -> Iterator[tuple[Sessions, pl.DataFrame]]:
        """The sound sessions and a table of those skipped, with the cluster and the lease held."""
        with Lease(self.store) as lease, self.pool:
            sessions, bad = prepare_sessions(
                Runner(self.store, self.pool, lease, self.progress), catalog, roles, recipe
            )
            if not bad.is_empty() and not (self.skip_bad and sessions.features):
                raise BadSessionsError(bad)
            yield sessions, bad


@dataclass(frozen=True, eq=False)
class Outcome:
    system: Trained
    artifacts: dict[str, Digest]
    skipped_sessions: pl.DataFrame
    scores: Scores | None = None
    skipped_trials: pl.DataFrame = field(default_factory=pl.DataFrame)


def train(place: Workplace, recipe: Recipe, catalog: Catalog) -> Outcome:
    background = Lists(catalog).background()
    divide_background(recipe, background)
    with place.prepared(catalog, recipe, background=background["session"]) as (sessions, bad):
        system = train_system(sessions, recipe, _without(background, bad))
        return Outcome(system, sessions.runner.named, bad)


def score(place: Workplace, system: Trained, catalog: Catalog, lists: Lists) -> Outcome:
    protocol = lists.protocol()
    refuse_leaks(catalog, protocol, system.background)
    route_models(catalog, protocol, system.branches)
    with place.prepared(catalog, system.recipe, eval=protocol.sessions) as (sessions, bad):
        for name, digest in (system.pieces | {"system": system.digest}).items():
            sessions.runner.name(name, sessions.runner.lease.hold(digest))
        return _score(sessions, system, catalog, protocol, bad)


def run(place: Workplace, recipe: Recipe, catalog: Catalog, lists: Lists) -> Outcome:
    background, protocol = lists.background(), lists.protocol()
    refuse_leaks(catalog, protocol, background)
    route_models(catalog, protocol, divide_background(recipe, background))
    with place.prepared(catalog, recipe, background=background["session"], eval=protocol.sessions) as (sessions, bad):
        return _score(sessions, train_system(sessions, recipe, _without(background, bad)), catalog, protocol, bad)


def _score(sessions: Sessions, system: Trained, catalog: Catalog, protocol: Protocol, bad: pl.DataFrame) -> Outcome:
    remaining, lost = protocol.without(bad["session"])
    if remaining.enrolment.is_empty() or remaining.tests.is_empty():
        raise SupervoxError(f"No trial is left without these sessions: {listing(bad['session'])}")
    scores = score_protocol(sessions, system, remaining, route_models(catalog, protocol, system.branches))
    return Outcome(system, sessions.runner.named, bad, scores, lost)


def _without(sessions: pl.DataFrame, bad: pl.DataFrame) -> pl.DataFrame:
    return sessions.filter(~pl.col("session").is_in(bad["session"].implode()))
