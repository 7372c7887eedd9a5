"""The node that sends each trial down one route, by the catalog columns of its model and of its test."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from supervox.arrays import Array, Pairs
from supervox.corpus import Where
from supervox.engine import Engine, Tile
from supervox.errors import SupervoxError, listing
from supervox.recipes import Recipe
from supervox.system.grid import onto_one_grid
from supervox.system.node import Fork
from supervox.system.table import Table, Trials


@dataclass(frozen=True, eq=False)
class Routed(Fork):
    recipe: Recipe
    member: str

    def choose_models(self, models: Table, among: Array) -> Mapping[str, Array]:
        chosen = {name: among & _matching(models, route.enrol) for name, route in self.recipe.routes.items()}
        self._require_route(models, chosen, f"models match no route, or mix sessions of different {self._columns}")
        return chosen

    def choose_tests(self, tests: Table, among: Array) -> Mapping[str, Array]:
        chosen = {name: among & _matching(tests, route.test) for name, route in self.recipe.routes.items()}
        self._require_route(tests, chosen, f"tests match no route by their {self._columns}")
        return chosen

    def check(self, trials: Trials) -> None:
        models, tests = self._route_bits(trials.models), self._route_bits(trials.tests)
        pairs = trials.pairs or Pairs.distinct(models, tests)
        taken = models[pairs.models] & tests[pairs.tests]
        for faulty, problem in ((taken == 0, "no route"), (np.bitwise_count(taken) > 1, "more than one route")):
            if faulty.any():
                found = zip(pairs.models[faulty], pairs.tests[faulty], strict=True)
                names = (f"{trials.models.ids[model]} {trials.tests.ids[test]}" for model, test in found)
                raise SupervoxError(f"These trials match {problem} by their {self._columns}: {listing(names)}")
        used = np.bitwise_or.reduce(taken)
        if np.bitwise_count(used) > 1 and used & self._unnormalised_bits:
            raise SupervoxError("Routes are pooled only after normalisation, so norm.method cannot be none")

    def score(self, on: Engine, trials: Trials, *, jointly: bool = False) -> list[Tile]:
        """Routes divide a matrix both ways, so their tiles are joined, unless a calibration or a ranking follows."""
        tiles = super().score(on, trials, jointly=jointly)
        joined_here = trials.pairs is None and not (jointly or self.recipe.calibrated)
        return onto_one_grid(on, [tiles], trials, self.recipe.calibration.side, None) if joined_here else tiles

    @property
    def _columns(self) -> str:
        return listing(self.recipe.conditions)

    @cached_property
    def _unnormalised_bits(self) -> int:
        methods = (self.recipe.design(self.member, route).norm.method for route in self.children)
        return sum(1 << number for number, method in enumerate(methods) if method == "none")

    def _route_bits(self, table: Table) -> Array:
        """Return, for each row, a bit for every route that it takes."""
        routes = enumerate(self.children.values())
        return np.asarray(sum(table.taking(child.branches).astype(np.int64) << number for number, child in routes))

    def _require_route(self, table: Table, chosen: Mapping[str, Array], problem: str) -> None:
        lost = ~np.any(list(chosen.values()), axis=0)
        if lost.any():
            wheres = (where for route in self.recipe.routes.values() for where in (route.enrol, route.test))
            known = {f"{column}={value!r}" for where in wheres for column in where for value in where[column]}
            raise SupervoxError(
                f"The routes take {listing(sorted(known))}. These {problem}: {listing(table.names(lost))}"
            )


def on_some_route(recipe: Recipe, trials: Trials) -> Array:
    """Mark the listed trials that match any of the recipe's routes."""
    assert trials.pairs is not None
    matches = [
        _matching(trials.models, route.enrol)[trials.pairs.models]
        & _matching(trials.tests, route.test)[trials.pairs.tests]
        for route in recipe.all_routes.values()
    ]
    return np.asarray(np.any(matches, axis=0))


def _matching(table: Table, where: Where) -> Array:
    """Mark the rows whose sessions all have one of the wanted values in each column."""
    marked = np.ones(len(table.ids), bool)
    for column, wanted in where.items():
        marked &= np.fromiter(map(frozenset(wanted).issuperset, table.columns[column]), bool)
    return marked
