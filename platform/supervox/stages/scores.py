"""Scoring in tiles: a run of models against a run of tests. A tile with no trial is never made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from supervox.arrays import Array, concatenate
from supervox.stages.batching import cut
from supervox.stages.enrolment import naming
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_system
from supervox.stages.runner import Runner
from supervox.store.kinds import LISTED_SCORES, SCORE_MATRIX, TEST_SPEAKERS
from supervox.store.parts import Blocks, Parts, ids_of, rows_of, select
from supervox.store.store import Digest, Store
from supervox.systems.interface import Pairs


@dataclass(frozen=True, eq=False)
class Tile:
    scores: Digest
    models: Sequence[str]
    tests: Sequence[str]
    trials: Array | None
    """Where its scores belong in the trial list, if there is one."""


class Cell(NamedTuple):
    """A tile to be made: its place in the grid, and the rows and trials that it covers."""

    stripe: int
    column: int
    models: Array
    tests: Array
    trials: Array | None = None
    pairs: Array | None = None  # (2, trials): each one's place among `models` and `tests`, sorted by test


def lay_out(heights: Sequence[int], widths: Sequence[int], pairs: Pairs | None) -> Iterator[Cell]:
    """The cells, of a grid with these stripes and columns, that hold any trial."""
    tops, lefts = np.cumsum([0, *heights]), np.cumsum([0, *widths])
    if pairs is None:
        for stripe, column in np.ndindex(len(heights), len(widths)):
            yield Cell(stripe, column, np.arange(*tops[stripe : stripe + 2]), np.arange(*lefts[column : column + 2]))
        return
    cells = (
        (np.searchsorted(tops, pairs.models, "right") - 1) * len(widths)
        + np.searchsorted(lefts, pairs.tests, "right")
        - 1
    )
    order = np.lexsort((pairs.models, pairs.tests, cells))  # the list's own order reaches no key
    for trials in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        (models, rows), (tests, columns) = (np.unique(side[trials], return_inverse=True) for side in pairs)
        yield Cell(
            *divmod(int(cells[trials[0]]), len(widths)), models, tests, trials, np.array([rows, columns], np.int32)
        )


def score_tiles(
    runner: Runner, system: Digest, models: Parts, tests: Parts, pairs: Pairs | None, shape: tuple[int, int]
) -> list[Tile]:
    """`pairs` number the rows of `models` and `tests` across their parts; `shape` is a usual tile's."""
    stripes, columns = (
        cut(parts, lambda piece: f"tile:{piece.ids[0]}", lambda piece: len(piece.ids), usual)
        for parts, usual in zip((models, tests), shape, strict=True)
    )
    model_ids, test_ids = np.array(ids_of(models), object), np.array(ids_of(tests), object)
    jobs, places = [], []
    for cell in lay_out([len(ids_of(each)) for each in stripes], [len(ids_of(each)) for each in columns], pairs):
        rows, cols = model_ids[cell.models].tolist(), test_ids[cell.tests].tolist()
        sides = select(stripes[cell.stripe], rows), select(columns[cell.column], cols)
        if cell.pairs is None:
            jobs.append(score_matrix(system=system, models=sides[0], tests=sides[1]))
        else:
            jobs.append(score_pairs(system=system, models=sides[0], tests=sides[1], pairs=cell.pairs))
        places.append((rows, cols, cell.trials))
    return [Tile(digest, *place) for digest, place in zip(runner.map("scores", jobs), places, strict=True)]


@stage(SCORE_MATRIX)
def score_matrix(store: Store, *, system: Digest, models: Parts, tests: Parts) -> Output:
    scorer, rows = load_system(store, system), concatenate(Blocks(store, models))
    with naming("models", ids_of(models)):
        if TEST_SPEAKERS in (store.header(layer).kind for layer in tests[0].additions):
            scores = np.hstack(list(scorer.score_cohort(rows, Blocks(store, tests))))
        else:
            scores = np.hstack([scorer.score(rows, block) for block in Blocks(store, tests)])
    return Output({"model": ids_of(models), "session": ids_of(tests), "score": scores})


@stage(LISTED_SCORES)
def score_pairs(store: Store, *, system: Digest, models: Parts, tests: Parts, pairs: Array) -> Output:
    scorer, rows = load_system(store, system), concatenate(Blocks(store, models))
    scores, first = [], 0
    with naming("models", ids_of(models)):
        for piece, of_tests in zip(tests, rows_of(store, tests), strict=True):
            model_rows, test_rows = pairs[:, slice(*np.searchsorted(pairs[1], [first, first + len(piece.ids)]))]
            scores.append(scorer.score(rows, of_tests, Pairs(model_rows, test_rows - first)))
            first += len(piece.ids)
    return listed_output(ids_of(models), ids_of(tests), pairs, np.concatenate(scores))


def listed_output(models: Sequence[str] | Array, tests: Sequence[str] | Array, pairs: Array, scores: Array) -> Output:
    return Output(
        {"model": np.array(models, "T")[pairs[0]], "session": np.array(tests, "T")[pairs[1]], "score": scores}
    )
