"""Trained system and lists in, scores out."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.corpus.catalog import Catalog
from supervox.corpus.protocol import Protocol
from supervox.errors import SupervoxError, listing
from supervox.pipeline.background import POOLED
from supervox.pipeline.sessions import Sessions
from supervox.pipeline.stored import open_stored
from supervox.pipeline.trained import Trained
from supervox.stages.runner import overlapped
from supervox.stages.scores import Tile, score_all, score_listed
from supervox.store.parts import Parts, Piece, ids_of
from supervox.store.store import Digest
from supervox.systems.interface import Pairs

_POSITION = "_position"


@dataclass(frozen=True, eq=False)
class Scores:
    tiles: Digest
    trials: pl.DataFrame | None
    """The trial list with a `score` column; None when every model met every test."""


def route_models(catalog: Catalog, protocol: Protocol, branches: Collection[str]) -> dict[str, pl.Series]:
    """The models of each branch that has any. A model's gender is that of its sessions."""
    if POOLED in branches:
        return {POOLED: protocol.enrolment["model"].unique()}
    known = protocol.enrolment.select("model", "session").join(
        catalog.sessions.select("session", "gender"), on="session"
    )
    genders = known.group_by("model").agg(pl.col("gender").drop_nulls().unique().sort().str.join()).sort("model")
    routes = {gender: table["model"] for (gender,), table in genders.group_by("gender", maintain_order=True)}
    faults = {"": "have no gender", "fm": "mix sessions of both genders"}
    messages = [
        f"These models {faults.get(gender, f'are of gender {gender}, which the background lacks')}: {listing(models)}"
        for gender, models in routes.items()
        if gender not in branches
    ]
    if messages:
        raise SupervoxError(
            "\n".join([*messages, "Mend the catalog's gender column, or train with ubm.by_gender=false"])
        )
    return dict(sorted(routes.items()))


def score_protocol(sessions: Sessions, system: Trained, protocol: Protocol, routes: dict[str, pl.Series]) -> Scores:
    runner, trials = sessions.runner, protocol.trials
    if trials is not None:
        protocol = Protocol.listed(protocol.enrolment, trials.select("model", "session").with_row_index(_POSITION))
    routed = {branch: protocol.of_models(models) for branch, models in routes.items()}
    branches = [
        partial(_score_branch, sessions.within(share.sessions, "eval", branch), system.branches[branch], share)
        for branch, share in routed.items()
        if not share.enrolment.is_empty()
    ]
    tiles = [tile for branch in runner.pool.side_by_side(branches) for tile in branch]
    index = runner.name("scores", runner.index(tuple(Piece(tile.scores, ()) for tile in tiles)))
    if trials is None:
        return Scores(index, None)
    scores = np.full(len(trials), np.nan, np.float32)
    for tile, stored in zip(
        tiles, overlapped(lambda tile: runner.store.read(tile.scores, ["score"]), tiles), strict=True
    ):
        scores[tile.trials] = stored["score"]
    assert not np.isnan(scores).any(), "a trial fell in no tile"
    return Scores(index, trials.with_columns(score=scores))


def _score_branch(sessions: Sessions, digest: Digest, protocol: Protocol) -> list[Tile]:
    runner = sessions.runner
    system = open_stored(runner.store, digest)
    tests = system.represent(sessions, protocol.tests.to_list(), "tests")
    models = system.enrol(sessions, dict(protocol.enrolment.group_by("model").agg("session").iter_rows()))
    runner.name("supervectors", runner.index(tests))
    runner.name("models", runner.index(models))
    if protocol.trials is None:
        return score_all(runner, digest, models, tests)
    pairs = Pairs(_rows(protocol.trials["model"], models), _rows(protocol.trials["session"], tests))
    positions = protocol.trials[_POSITION].to_numpy()
    return [Tile(tile.scores, positions[tile.trials]) for tile in score_listed(runner, digest, models, tests, pairs)]


def _rows(ids: pl.Series, parts: Parts) -> Array:
    return ids.cast(pl.Enum(ids_of(parts))).to_physical().cast(pl.Int32).to_numpy()
