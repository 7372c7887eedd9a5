"""The node that turns its fused members' scores into one log-likelihood ratio."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from supervox.engine import Engine, Tile
from supervox.recipes import Input, Recipe
from supervox.store import Digest
from supervox.system.fused import Fused
from supervox.system.grid import onto_one_grid
from supervox.system.node import Fork
from supervox.system.table import Corpus, Table, Trials


@dataclass(frozen=True, eq=False)
class Calibrated(Fork):
    """Its one child is the fusion."""

    fused: Fused
    recipe: Recipe
    calibration: Digest | None  # None until it is trained, on the fusion's scores

    def needs(self, table: Table) -> Iterator[tuple[Input, set[str]]]:
        yield from self.fused.needs(table)
        if self.recipe.calibration.side.duration:
            yield self.recipe.frontend, set().union(*table.sessions)

    def represent(self, on: Engine, corpus: Corpus, tests: Table) -> Table:
        return with_durations(self.recipe, corpus, self.fused.represent(on, corpus, tests))

    def enroll(self, on: Engine, corpus: Corpus, models: Table) -> Table:
        return with_durations(self.recipe, corpus, self.fused.enroll(on, corpus, models))

    def score(self, on: Engine, trials: Trials, *, jointly: bool = False) -> list[Tile]:
        members = self.fused.score_each(on, trials, jointly=jointly)
        return onto_one_grid(on, members, trials, self.recipe.calibration.side, self.calibration)


def with_durations(recipe: Recipe, corpus: Corpus, table: Table) -> Table:
    """Add each row's seconds of speech under the recipe's own front end, if the calibration reads them."""
    if not recipe.calibration.side.duration:
        return table
    frames, shift_ms = corpus.features[recipe.frontend].frames, recipe.frontend.shift_ms
    seconds = [math.fsum(frames[session] * shift_ms * 1e-3 for session in row) for row in table.sessions]
    return replace(table, speech_seconds=np.array(seconds))
