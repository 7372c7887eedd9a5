"""Trials in tiles: a run of models against a run of tests. A tile with no trial is never made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from supervox.arrays import Array, Pairs
from supervox.engine.base import Engine
from supervox.engine.ops import Output
from supervox.storage import overlapped
from supervox.store import Digest


@dataclass(frozen=True, eq=False)
class Tile:
    scores: Digest
    models: Sequence[str]
    tests: Sequence[str]
    trials: Array | None = None
    """Where its scores belong in the trial list, if there is one."""


class Cell(NamedTuple):
    """A tile that is yet to be made: its place in the grid, and the rows and trials that it covers."""

    stripe: int
    column: int
    models: Array
    tests: Array
    trials: Array | None = None
    pairs: Array | None = None  # (2, trials): each one's place among `models` and `tests`, sorted by test


def lay_out(heights: Sequence[int], widths: Sequence[int], pairs: Pairs | None) -> Iterator[Cell]:
    """Yield the cells that hold any trial, in a grid with stripes and columns of these sizes."""
    tops = np.cumsum([0, *heights])
    lefts = np.cumsum([0, *widths])
    if pairs is None:
        for stripe, column in np.ndindex(len(heights), len(widths)):
            yield Cell(stripe, column, np.arange(*tops[stripe : stripe + 2]), np.arange(*lefts[column : column + 2]))
        return
    stripes = np.searchsorted(tops, pairs.models, "right") - 1
    cells = stripes * len(widths) + np.searchsorted(lefts, pairs.tests, "right") - 1
    order = np.lexsort((pairs.models, pairs.tests, cells))  # so that the list's own order reaches no key
    for trials in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        models, rows = np.unique(pairs.models[trials], return_inverse=True)
        tests, columns = np.unique(pairs.tests[trials], return_inverse=True)
        stripe, column = divmod(int(cells[trials[0]]), len(widths))
        yield Cell(stripe, column, models, tests, trials, np.array([rows, columns], np.int32))


def listed_output(models: Sequence[str] | Array, tests: Sequence[str] | Array, pairs: Array, scores: Array) -> Output:
    return Output(
        {"model": np.array(models, "T")[pairs[0]], "session": np.array(tests, "T")[pairs[1]], "score": scores}
    )


def listed_scores(on: Engine, tiles: Sequence[Tile], trials: int) -> Array:
    """Read the tiles of a list of so many trials, and return the scores in its order. A dry run gives zeros."""
    if not all(on.can_read(tile.scores) for tile in tiles):
        return np.zeros(trials, np.float32)
    scores = np.full(trials, np.nan, np.float32)
    stored = overlapped(lambda tile: on.store.read(tile.scores, ["score"])["score"], tiles)
    for tile, values in zip(tiles, stored, strict=True):
        scores[tile.trials] = values
    assert not np.isnan(scores).any(), "a trial fell in no tile"
    return scores
