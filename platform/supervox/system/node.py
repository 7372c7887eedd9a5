"""What every node of a system's tree can do, and what those with several children have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from supervox.arrays import Array
from supervox.engine import Engine, Tile
from supervox.recipes import Input
from supervox.system.ranking import Ranking, rank_candidates
from supervox.system.table import Branch, Corpus, Placement, Table, Trials


class Node(ABC):
    """Routing needs no engine, and works before the tree is trained. The other methods take routed tables."""

    @property
    @abstractmethod
    def branches(self) -> list[Branch]: ...

    @abstractmethod
    def place_models(self, models: Table, among: Array) -> Placement:
        """Send the models that `among` marks to every branch that they could take."""

    @abstractmethod
    def place_tests(self, tests: Table, among: Array) -> Placement:
        """Send the tests that `among` marks to every branch that they could take."""

    def check(self, trials: Trials) -> None:  # noqa: B027
        """Refuse trials that the places of their models and tests leave without exactly one score."""

    @abstractmethod
    def needs(self, table: Table) -> Iterator[tuple[Input, set[str]]]:
        """Yield each input that is to be read, with the sessions that it is wanted of."""

    @abstractmethod
    def represent(self, on: Engine, corpus: Corpus, tests: Table) -> Table:
        """Add each branch's rows to tests."""

    @abstractmethod
    def enroll(self, on: Engine, corpus: Corpus, models: Table) -> Table:
        """Add each branch's rows to models."""

    @abstractmethod
    def score(self, on: Engine, trials: Trials, *, jointly: bool = False) -> list[Tile]:
        """Score enrolled models against represented tests. With `jointly`, a back end may weigh all models at once."""

    def rank(self, on: Engine, gallery: Table, probes: Table, top: int) -> Ranking:
        """Find each probe's `top` candidates among the gallery's models."""
        return rank_candidates(on, self.score(on, Trials(gallery, probes), jointly=True), gallery, probes, top)

    def route_models(self, models: Table) -> Table:
        return replace(models, places=self.place_models(models, np.ones(len(models.ids), bool)))

    def route(self, trials: Trials) -> Trials:
        """Send each trial to one branch of each fused member. Models that are routed already stay as they are."""
        models = trials.models if trials.models.places else self.route_models(trials.models)
        tests = replace(trials.tests, places=self.place_tests(trials.tests, np.ones(len(trials.tests.ids), bool)))
        routed = Trials(models, tests, trials.pairs)
        self.check(routed)
        return routed.narrowed()

    def prepare(self, on: Engine, corpus: Corpus, trials: Trials) -> Trials:
        """Route trials, represent their tests and enrol their models."""
        routed = self.route(trials)
        tests = self.represent(on, corpus, routed.tests)
        return Trials(self.enroll(on, corpus, routed.models), tests, trials.pairs)


@dataclass(frozen=True, eq=False)
class Fork(Node):
    """A node whose children work at once. A subclass says which models and tests each of them takes."""

    children: Mapping[str, Node]

    def choose_models(self, models: Table, among: Array) -> Mapping[str, Array]:
        return dict.fromkeys(self.children, among)

    def choose_tests(self, tests: Table, among: Array) -> Mapping[str, Array]:
        return dict.fromkeys(self.children, among)

    @cached_property
    def branches(self) -> list[Branch]:
        return [branch for child in self.children.values() for branch in child.branches]

    def place_models(self, models: Table, among: Array) -> Placement:
        chosen = self.choose_models(models, among)
        return _merged(child.place_models(models, chosen[name]) for name, child in self.children.items())

    def place_tests(self, tests: Table, among: Array) -> Placement:
        chosen = self.choose_tests(tests, among)
        return _merged(child.place_tests(tests, chosen[name]) for name, child in self.children.items())

    def check(self, trials: Trials) -> None:
        for child in self.children.values():
            child.check(trials)

    def needs(self, table: Table) -> Iterator[tuple[Input, set[str]]]:
        return (need for child in self.children.values() for need in child.needs(table))

    def represent(self, on: Engine, corpus: Corpus, tests: Table) -> Table:
        results = self.in_each(on, tests, lambda child: child.represent(on, corpus, tests))
        return replace(tests, rows=_merged(result.rows for result in results))

    def enroll(self, on: Engine, corpus: Corpus, models: Table) -> Table:
        results = self.in_each(on, models, lambda child: child.enroll(on, corpus, models))
        return replace(models, rows=_merged(result.rows for result in results))

    def score(self, on: Engine, trials: Trials, *, jointly: bool = False) -> list[Tile]:
        return [tile for tiles in self.score_each(on, trials, jointly=jointly) for tile in tiles]

    def score_each(self, on: Engine, trials: Trials, *, jointly: bool = False) -> list[list[Tile]]:
        return self.in_each(on, trials.models, lambda child: child.score(on, trials, jointly=jointly))

    def in_each[T](self, on: Engine, table: Table, work: Callable[[Node], T]) -> list[T]:
        """Do some work in each child that any of the table's rows take."""
        busy = (child for child in self.children.values() if not table.places.keys().isdisjoint(child.branches))
        return on.together(partial(work, child) for child in busy)


def _merged[T](mappings: Iterator[Mapping[Branch, T]]) -> dict[Branch, T]:
    return {branch: value for mapping in mappings for branch, value in mapping.items()}
