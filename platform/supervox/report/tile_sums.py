"""Sums over the trials of a score matrix. A task holds one tile at a time, and returns only counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from supervox.arrays import Array
from supervox.engine import Engine, runs
from supervox.scoring.assessment import ScoredTrials, serial_total
from supervox.store import Digest, Store

_TASK_TRIALS = 4_000_000, 50_000_000


@dataclass(frozen=True, eq=False)
class LabelledTile:
    scores: Digest
    model_speakers: Array  # -1 leaves a model out; likewise a test
    test_speakers: Array
    groups: int

    @property
    def size(self) -> int:
        return int((self.model_speakers >= 0).sum() * (self.test_speakers >= 0).sum())

    def trials(self, store: Store) -> ScoredTrials:
        rows, columns = self.model_speakers >= 0, self.test_speakers >= 0
        models, tests = self.model_speakers[rows], self.test_speakers[columns]
        return ScoredTrials(
            store.read(self.scores, ["score"])["score"][np.ix_(rows, columns)].ravel(),
            np.equal.outer(models, tests).ravel(),
            np.repeat(models % self.groups, len(tests)),
            np.tile(tests % self.groups, len(models)),
        )


def over_tiles(on: Engine, tiles: Sequence[LabelledTile], measure: Callable[[ScoredTrials], Any]) -> Any:
    """Return the sum of `measure` over the tiles. One task's worth is not worth a worker."""
    calls = [partial(_total, on.store, task, measure) for task in runs(tiles, lambda tile: tile.size, *_TASK_TRIALS)]
    if len(calls) == 1:
        return calls[0]()
    return on.fetch(on.reduce(calls, on.begin("evaluation", len(calls)).advance))


def _total(store: Store, tiles: Sequence[LabelledTile], measure: Callable[[ScoredTrials], Any]) -> Any:
    return serial_total(lambda: (tile.trials(store) for tile in tiles))(measure)
