"""Bringing the tiles of several routes and fused members onto one grid, and calibrating them there."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from supervox.arrays import Array, Pairs, Rows, take
from supervox.engine import Cost, Engine, Output, Tile, Work, lay_out, listed_output, op
from supervox.scoring.calibration import Calibration, QualityMeasures
from supervox.store import Digest, Store, kept, kinds
from supervox.system.table import Table, Trials

_TILE_MODELS, _TILE_TESTS = 256, 2048


def onto_one_grid(
    on: Engine, members: Sequence[Sequence[Tile]], trials: Trials, measures: QualityMeasures, calibration: Digest | None
) -> list[Tile]:
    """Join each member's tiles. Without a calibration there is one member, whose scores stay as they are."""
    stripes = on.cut(trials.models.ids, "fuse:{}".format, lambda _: 1, _TILE_MODELS)
    columns = on.cut(trials.tests.ids, "fuse:{}".format, lambda _: 1, _TILE_TESTS)
    stripe_of, column_of = ({name: at for at, run in enumerate(runs) for name in run} for runs in (stripes, columns))
    sources: dict[tuple[int, int], list[list[Digest]]] = defaultdict(lambda: [[] for _ in members])
    for member, tiles in enumerate(members):
        for tile in tiles:
            for place in product(
                set(map(stripe_of.__getitem__, tile.models)), set(map(column_of.__getitem__, tile.tests))
            ):
                sources[place][member].append(tile.scores)

    all_models, all_tests = quality_rows(trials.models, measures), quality_rows(trials.tests, measures)
    jobs, places = [], []
    for cell in lay_out(list(map(len, stripes)), list(map(len, columns)), trials.pairs):
        models, tests = take(all_models, cell.models), take(all_tests, cell.tests)
        inputs = sources[cell.stripe, cell.column]
        if cell.pairs is None:
            jobs.append(fuse_matrix(calibration=calibration, tiles=inputs, models=models, tests=tests))
        else:
            jobs.append(fuse_pairs(calibration=calibration, tiles=inputs, models=models, tests=tests, pairs=cell.pairs))
        places.append((models["id"].tolist(), tests["id"].tolist(), cell.trials))
    return [Tile(digest, *place) for digest, place in zip(on.run("pooled scores", jobs), places, strict=True)]


def quality_rows(table: Table, measures: QualityMeasures) -> Rows:
    """Lay out models or tests as `QualityMeasures` reads them. A model whose sessions differ has a value like a+b."""
    rows = {"id": np.array(table.ids, str)}
    for column in measures.columns:
        texts = ["+".join(sorted({value or "unknown" for value in values})) for values in table.columns[column]]
        rows[f"column:{column}"] = np.array(texts, str)
    if table.speech_seconds is not None:
        rows["seconds"] = table.speech_seconds
    return rows


def _matrix_shape(work: Work) -> dict[str, int]:
    return {"model": len(work.arguments["models"]["id"]), "session": len(work.arguments["tests"]["id"])}


@op(kinds.SCORE_MATRIX, Cost(dimensions=_matrix_shape))
def fuse_matrix(
    store: Store, *, calibration: Digest | None, tiles: list[list[Digest]], models: Rows, tests: Rows
) -> Output:
    shape = len(models["id"]), len(tests["id"])
    scores = _fuse(store, calibration, tiles, models, tests, Pairs.all(*shape))
    return Output({"model": models["id"], "session": tests["id"], "score": scores.reshape(shape)})


@op(kinds.LISTED_SCORES, Cost(dimensions=lambda work: {"trial": work.arguments["pairs"].shape[1]}))
def fuse_pairs(
    store: Store, *, calibration: Digest | None, tiles: list[list[Digest]], models: Rows, tests: Rows, pairs: Array
) -> Output:
    scores = _fuse(store, calibration, tiles, models, tests, Pairs(*pairs))
    return listed_output(models["id"], tests["id"], pairs, scores)


def _fuse(
    store: Store, calibration: Digest | None, tiles: list[list[Digest]], models: Rows, tests: Rows, pairs: Pairs
) -> Array:
    row_of, column_of = ({name: at for at, name in enumerate(rows["id"].tolist())} for rows in (models, tests))
    scores = [_gather(store, member, row_of, column_of)[pairs] for member in tiles]
    return _load_calibration(store, calibration).apply(scores, models, tests, pairs) if calibration else scores[0]


def _gather(store: Store, tiles: Sequence[Digest], row_of: dict[str, int], column_of: dict[str, int]) -> Array:
    """Return the tiles' scores as a matrix of these models and tests. A last row and column take all others."""
    matrix = np.full((len(row_of) + 1, len(column_of) + 1), np.nan, np.float32)
    for tile in store.ahead(store.read, tiles, lambda tile: [tile]):
        rows = np.array([row_of.get(name, -1) for name in tile["model"].tolist()])
        columns = np.array([column_of.get(name, -1) for name in tile["session"].tolist()])
        matrix[rows[:, None] if tile["score"].ndim == 2 else rows, columns] = tile["score"]
    return matrix


@kept()
def _load_calibration(store: Store, digest: Digest) -> Calibration:
    arrays, header = store.read(digest), store.header(digest)
    measures = QualityMeasures(**header.settings["side"])
    return Calibration(measures, arrays["input"].tolist(), arrays["weight"], header.summary["offset"])
