"""Trained branches and lists in, scores out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from supervox.arrays import Array
from supervox.corpus.lists.protocol import Protocol
from supervox.pipeline.branches import Branch, over_branches, route_trials
from supervox.pipeline.corpus import Corpus
from supervox.pipeline.impostors import Impostors
from supervox.pipeline.sessions import Sessions
from supervox.pipeline.side import as_pairs, side_information
from supervox.pipeline.stored import open_stored
from supervox.pipeline.trained import Trained
from supervox.recipes.recipe import Recipe
from supervox.stages.enrolment import Model
from supervox.stages.fusion import fuse_tiles
from supervox.stages.runner import Runner
from supervox.stages.scores import Tile, score_tiles
from supervox.stages.sparse import code_probes
from supervox.storage.overlap import overlapped
from supervox.store.kinds import SPARSE
from supervox.store.parts import Piece, ids_of
from supervox.store.store import Digest

_POSITION = "_position"


@dataclass(frozen=True, eq=False)
class Scores:
    index: Digest
    tiles: Sequence[Tile]
    protocol: Protocol
    listed: Array | None
    """A score for each row of the trial list; None when every model met every test."""


def score_protocol(corpus: Corpus, system: Trained, protocol: Protocol) -> Scores:
    runner, recipe = corpus.runner, system.recipe
    members = score_members(corpus, recipe, system.branches, protocol)
    pooled = system.calibration or (recipe.routes and protocol.trials is None)
    tiles = pool_members(corpus, system, protocol, members) if pooled else members[""]
    index = runner.name("scores", runner.index(tuple(Piece(tile.scores, ()) for tile in tiles)))
    return Scores(
        index, tiles, protocol, None if protocol.trials is None else collect(runner, tiles, len(protocol.trials))
    )


def score_members(
    corpus: Corpus,
    recipe: Recipe,
    branches: Mapping[Branch, Digest],
    protocol: Protocol,
    role: str = "eval",
    *,
    jointly: bool = False,
    impostors: Impostors | None = None,
) -> dict[str, list[Tile]]:
    """The tiles of each fused member. The tests are the corpus's, or the `impostors`.

    With `jointly`, a sparse system codes each test over all models at once.
    """
    if protocol.trials is not None:
        protocol = replace(protocol, trials=protocol.trials.select("model", "session").with_row_index(_POSITION))

    def score(branch: Branch, share: Protocol) -> list[Tile]:
        runner, source = corpus.runner.on_branch(branch.label), recipe.design(branch.member, branch.route).input
        enrolled = tested = Sessions(runner, corpus.features[source], role)
        if impostors:
            speakers, ready = impostors.speakers[branch], impostors.tests.get(branch)
            tested = Sessions(runner, impostors.features[source], "background", speakers, ready)
        return _score_branch(enrolled, tested, branches[branch], share, jointly)

    scored = over_branches(corpus.runner.pool, route_trials(corpus.catalog, recipe, protocol, branches), score)
    return {
        member: [tile for branch, tiles in scored.items() if branch.member == member for tile in tiles]
        for member in recipe.members
    }


def pool_members(
    corpus: Corpus,
    system: Trained,
    protocol: Protocol,
    members: Mapping[str, Sequence[Tile]],
    impostors: Impostors | None = None,
) -> list[Tile]:
    """Bring the members' and routes' tiles onto one grid, calibrated if the system is."""
    tested = impostors.features if impostors else corpus.features
    sides = side_information(corpus.catalog, system.recipe, protocol, corpus.features, tested)
    return fuse_tiles(corpus.runner, list(members.values()), *sides, system.calibration)


def collect(runner: Runner, tiles: Sequence[Tile], trials: int) -> Array:
    if not all(runner.has(tile.scores) for tile in tiles):
        return np.zeros(trials, np.float32)  # a rehearsal
    scores = np.full(trials, np.nan, np.float32)
    for tile, stored in zip(
        tiles, overlapped(lambda tile: runner.store.read(tile.scores, ["score"]), tiles), strict=True
    ):
        scores[tile.trials] = stored["score"]
    assert not np.isnan(scores).any(), "a trial fell in no tile"
    return scores


def _score_branch(
    enrolled: Sessions, tested: Sessions, digest: Digest, protocol: Protocol, jointly: bool
) -> list[Tile]:
    runner = enrolled.runner
    system = open_stored(runner.store, digest)
    enrolment = {name: Model(tuple(ids)) for name, ids in protocol.models.items()}
    tests = system.represent(tested, protocol.tests.to_list(), "tests")
    models = system.enrol(enrolled, enrolment, "models")
    runner.name("tests", runner.index(tests))
    runner.name("models", runner.index(models))
    if jointly and runner.store.header(digest).kind is SPARSE:
        return code_probes(runner, digest, models, tests)
    tiles = score_tiles(
        runner, digest, models, tests, as_pairs(protocol, ids_of(models), ids_of(tests)), system.tile_shape
    )
    if protocol.trials is None:
        return tiles
    positions = protocol.trials[_POSITION].to_numpy()
    return [replace(tile, trials=positions[tile.trials]) for tile in tiles]
