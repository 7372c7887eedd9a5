"""Trained branches and lists in, scores out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import polars.selectors as cs

from supervox.arrays import Array, Rows
from supervox.corpus.protocol import Protocol
from supervox.corpus.selection import text_of
from supervox.pipeline.branches import Branch, over_branches, route_trials
from supervox.pipeline.sessions import Corpus, Sessions
from supervox.pipeline.stored import open_stored
from supervox.pipeline.trained import Trained
from supervox.recipes.recipe import Recipe
from supervox.stages.enrolment import Model
from supervox.stages.fusion import fuse_tiles
from supervox.stages.runner import Runner, overlapped
from supervox.stages.scores import Tile, score_tiles
from supervox.store.parts import Piece, ids_of
from supervox.store.store import Digest
from supervox.systems.interface import Pairs

_POSITION = "_position"


@dataclass(frozen=True, eq=False)
class Scores:
    tiles: Digest
    protocol: Protocol
    listed: Array | None
    """A score for each row of the trial list; None when every model met every test."""


def score_protocol(corpus: Corpus, system: Trained, protocol: Protocol) -> Scores:
    runner, recipe = corpus.runner, system.recipe
    members = list(score_members(corpus, recipe, system.branches, protocol).values())
    tiles = members[0]
    if system.calibration or (recipe.routes and protocol.trials is None):
        tiles = fuse_tiles(runner, members, *side_information(corpus, recipe, protocol), system.calibration)
    index = runner.name("scores", runner.index(tuple(Piece(tile.scores, ()) for tile in tiles)))
    return Scores(index, protocol, None if protocol.trials is None else collect(runner, tiles, len(protocol.trials)))


def score_members(
    corpus: Corpus, recipe: Recipe, branches: Mapping[Branch, Digest], protocol: Protocol, role: str = "eval"
) -> dict[str, list[Tile]]:
    """The tiles of each fused member."""
    if protocol.trials is not None:
        protocol = replace(protocol, trials=protocol.trials.select("model", "session").with_row_index(_POSITION))

    def score(branch: Branch, share: Protocol) -> list[Tile]:
        features = corpus.features[recipe.design(branch.member, branch.route).frontend]
        return _score_branch(Sessions(corpus.runner.on_branch(branch.label), features, role), branches[branch], share)

    scored = over_branches(corpus.runner.pool, route_trials(corpus.catalog, recipe, protocol, branches), score)
    return {
        member: [tile for branch, tiles in scored.items() if branch.member == member for tile in tiles]
        for member in recipe.members
    }


def collect(runner: Runner, tiles: Sequence[Tile], trials: int) -> Array:
    scores = np.full(trials, np.nan, np.float32)
    for tile, stored in zip(
        tiles, overlapped(lambda tile: runner.store.read(tile.scores, ["score"]), tiles), strict=True
    ):
        scores[tile.trials] = stored["score"]
    assert not np.isnan(scores).any(), "a trial fell in no tile"
    return scores


def side_information(corpus: Corpus, recipe: Recipe, protocol: Protocol) -> tuple[Rows, Rows, Pairs | None]:
    """Each model's and each test's id and side information, and the trials as rows of those."""
    side = recipe.calibration.side
    facts = corpus.catalog.sessions.select(
        "session", *(text_of(name).fill_null("unknown").alias(f"column:{name}") for name in side.columns)
    )
    if side.duration:
        frames = corpus.features[recipe.frontend].frames
        facts = facts.with_columns(
            seconds=pl.col("session").replace_strict(frames, default=None) * recipe.frontend.shift_ms / 1000
        )
    enrolled = protocol.enrolment.select("session", id="model").join(facts, on="session").drop("session").sort(pl.all())
    models = enrolled.group_by("id", maintain_order=True).agg(
        cs.float().sum(), cs.starts_with("column:").unique().sort().str.join("+")
    )
    tests = protocol.tests.sort().to_frame("id").join(facts, left_on="id", right_on="session", maintain_order="left")
    pairs = _pairs(protocol, models["id"].to_list(), tests["id"].to_list())
    return _rows(models), _rows(tests), pairs


def _score_branch(sessions: Sessions, digest: Digest, protocol: Protocol) -> list[Tile]:
    runner = sessions.runner
    system = open_stored(runner.store, digest)
    enrolment = {
        name: Model(tuple(sorted(ids))) for name, ids in protocol.enrolment.group_by("model").agg("session").iter_rows()
    }
    tests = system.represent(sessions, protocol.tests.to_list(), "tests")
    models = system.enrol(sessions, enrolment, "models")
    runner.name("tests", runner.index(tests))
    runner.name("models", runner.index(models))
    tiles = score_tiles(
        runner, digest, models, tests, _pairs(protocol, ids_of(models), ids_of(tests)), system.tile_shape
    )
    if protocol.trials is None:
        return tiles
    positions = protocol.trials[_POSITION].to_numpy()
    return [replace(tile, trials=positions[tile.trials]) for tile in tiles]


def _pairs(protocol: Protocol, models: Sequence[str], tests: Sequence[str]) -> Pairs | None:
    if protocol.trials is None:
        return None
    rows = protocol.trials.select(pl.col("model").cast(pl.Enum(models)), pl.col("session").cast(pl.Enum(tests)))
    return Pairs(*(column.to_physical().cast(pl.Int32).to_numpy() for column in rows))


def _rows(table: pl.DataFrame) -> Rows:
    return {column.name: np.array(column.to_list(), str if column.dtype == pl.String else float) for column in table}
