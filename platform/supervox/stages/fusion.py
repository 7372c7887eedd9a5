"""Bring the tiles of several routes and systems onto one grid, and calibrate them there."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from supervox.arrays import Array, Rows, take
from supervox.errors import SupervoxError
from supervox.stages.batching import cut
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_calibration
from supervox.stages.runner import Runner
from supervox.stages.scores import Tile, lay_out, listed_output
from supervox.store.kinds import CALIBRATION, LISTED_SCORES, SCORE_MATRIX
from supervox.store.store import Digest, Store
from supervox.systems.calibrated import Calibration, SideInformation
from supervox.systems.interface import Pairs

_SHAPE = 256, 2048


def fuse_tiles(
    runner: Runner,
    members: Sequence[Sequence[Tile]],
    models: Rows,
    tests: Rows,
    pairs: Pairs | None,
    calibration: Digest | None,
) -> list[Tile]:
    """`models` and `tests` hold each one's `id` and side information. Without calibration there is one member."""
    stripes, columns = (
        cut(side["id"].tolist(), "fuse:{}".format, lambda _: 1, usual)
        for side, usual in zip((models, tests), _SHAPE, strict=True)
    )
    stripe_of, column_of = (
        {name: at for at, names in enumerate(each) for name in names} for each in (stripes, columns)
    )
    sources: dict[tuple[int, int], list[list[Digest]]] = defaultdict(lambda: [[] for _ in members])
    for member, tiles in enumerate(members):
        for tile in tiles:
            for place in product({stripe_of[name] for name in tile.models}, {column_of[name] for name in tile.tests}):
                sources[place][member].append(tile.scores)

    jobs, places = [], []
    for cell in lay_out(list(map(len, stripes)), list(map(len, columns)), pairs):
        rows, cols, tiles_here = take(models, cell.models), take(tests, cell.tests), sources[cell.stripe, cell.column]
        if cell.pairs is None:
            jobs.append(fuse_matrix(calibration=calibration, tiles=tiles_here, models=rows, tests=cols))
        else:
            jobs.append(
                fuse_pairs(calibration=calibration, tiles=tiles_here, models=rows, tests=cols, pairs=cell.pairs)
            )
        places.append((rows["id"].tolist(), cols["id"].tolist(), cell.trials))
    return [Tile(digest, *place) for digest, place in zip(runner.map("pooled scores", jobs), places, strict=True)]


@stage(CALIBRATION)
def calibrate(
    _store: Store,
    *,
    side: SideInformation,
    prior: float,
    equal_weights: bool,
    tiles: list[Digest],
    scores: Rows,
    facts: Rows,
    is_target: Array,
) -> Output:
    """The scores were read from the `tiles`, which are named for the lineage."""
    scores, facts = dict(sorted(scores.items())), dict(sorted(facts.items()))
    fitted = Calibration.fit(side, scores, facts, is_target, prior, equal=equal_weights)
    if not any(each[is_target].mean() > each[~is_target].mean() for each in scores.values()):
        raise SupervoxError("The calibration's target trials score no higher than its others. Check their labels")
    summary = {"offset": fitted.offset, "targets": int(is_target.sum()), "nontargets": int((~is_target).sum())}
    return Output({"input": fitted.names, "weight": fitted.weights}, summary)


@stage(SCORE_MATRIX)
def fuse_matrix(
    store: Store, *, calibration: Digest | None, tiles: list[list[Digest]], models: Rows, tests: Rows
) -> Output:
    shape = len(models["id"]), len(tests["id"])
    scores = _fuse(store, calibration, tiles, models, tests, Pairs(*np.indices(shape, np.int32).reshape(2, -1)))
    return Output({"model": models["id"], "session": tests["id"], "score": scores.reshape(shape)})


@stage(LISTED_SCORES)
def fuse_pairs(
    store: Store, *, calibration: Digest | None, tiles: list[list[Digest]], models: Rows, tests: Rows, pairs: Array
) -> Output:
    return listed_output(
        models["id"], tests["id"], pairs, _fuse(store, calibration, tiles, models, tests, Pairs(*pairs))
    )


def _fuse(
    store: Store, calibration: Digest | None, tiles: list[list[Digest]], models: Rows, tests: Rows, pairs: Pairs
) -> Array:
    scores = [_gather(store, member, models["id"], tests["id"])[pairs] for member in tiles]
    return load_calibration(store, calibration).apply(scores, models, tests, pairs) if calibration else scores[0]


def _gather(store: Store, tiles: Sequence[Digest], models: Array, tests: Array) -> Array:
    """The tiles' scores for these models and tests, by id. A last row and column take all others."""
    matrix = np.full((len(models) + 1, len(tests) + 1), np.nan, np.float32)
    row_of, column_of = ({name: at for at, name in enumerate(ids.tolist())} for ids in (models, tests))
    for tile in store.ahead(store.read, tiles, lambda tile: [tile]):
        rows = np.array([row_of.get(name, -1) for name in tile["model"].tolist()])
        columns = np.array([column_of.get(name, -1) for name in tile["session"].tolist()])
        matrix[rows[:, None] if tile["score"].ndim == 2 else rows, columns] = tile["score"]
    return matrix
