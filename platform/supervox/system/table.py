"""What goes through a system's tree: models and tests with their catalog columns, and the trials between them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from supervox.arrays import Array, Pairs
from supervox.corpus import Protocol, require_columns, text_of
from supervox.extractors import Features, Sessions
from supervox.recipes import Input, Recipe
from supervox.store import Parts


class Branch(NamedTuple):
    """A system has one for each fused member, route and gender. Each is "" where the recipe makes no such division."""

    member: str
    route: str
    gender: str

    @property
    def label(self) -> str:
        return ".".join(filter(None, self))

    @property
    def role(self) -> str:
        """Its name among the parents of a stored system or gallery."""
        return "/".join(self)


type Placement = dict[Branch, Array]
"""For each branch, which rows of a table take it."""


@dataclass(frozen=True, eq=False)
class Table:
    """Models or tests, in the order of their ids. Routing adds `places`, and enrolling or representing `rows`."""

    ids: Sequence[str]
    sessions: Sequence[Sequence[str]] = ()
    """The sessions of each row. A test has one."""
    columns: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)
    """For each catalog column and row, the distinct values of the row's sessions in lower case; "" is a missing one."""
    places: Placement = field(default_factory=dict)
    rows: Mapping[Branch, Parts] = field(default_factory=dict)
    speech_seconds: Array | None = None
    gender_llrs: Array | None = None

    @classmethod
    def of(cls, sessions: Mapping[str, Sequence[str]], catalog: pl.DataFrame, columns: Collection[str]) -> Self:
        """Make a table from each row's sessions, with these of the catalog's columns."""
        ids = sorted(sessions)
        values = {}
        for column in columns:
            value_of = dict(catalog.select("session", value=text_of(column).fill_null("")).iter_rows())
            values[column] = [tuple(sorted({value_of[session] for session in sessions[name]})) for name in ids]
        return cls(ids, [sessions[name] for name in ids], values)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    @cached_property
    def gender_llr_of(self) -> dict[str, float]:
        """Each row's, by id. Where nothing has measured them they are 0, which is of neither gender."""
        llrs = np.zeros(len(self.ids)) if self.gender_llrs is None else self.gender_llrs
        return dict(zip(self.ids, llrs.tolist(), strict=True))

    def on(self, branch: Branch) -> dict[str, Sequence[str]]:
        """Return the sessions of each row that takes a branch."""
        return {self.ids[row]: self.sessions[row] for row in np.flatnonzero(self.places[branch]).tolist()}

    def taking(self, branches: Sequence[Branch]) -> Array:
        """Mark the rows that take any of these branches."""
        taken = np.zeros(len(self.ids), bool)
        for branch in self.places.keys() & branches:
            taken |= self.places[branch]
        return taken

    def names(self, marked: Array) -> Iterator[str]:
        return (self.ids[row] for row in np.flatnonzero(marked).tolist())


@dataclass(frozen=True, eq=False)
class Trials:
    models: Table
    tests: Table
    pairs: Pairs | None = None
    """None means every model against every test."""

    @classmethod
    def of(cls, protocol: Protocol, catalog: pl.DataFrame, recipe: Recipe) -> Self:
        """Make the trials of a protocol, in the order of its list, with the columns that the recipe reads."""
        require_columns(catalog, recipe.columns, "The recipe's routing or calibration")
        catalog = catalog.filter(pl.col("session").is_in(protocol.sessions.implode()))
        models = Table.of(protocol.models, catalog, {"gender", *recipe.columns})
        tests = Table.of({session: (session,) for session in protocol.tests}, catalog, recipe.columns)
        if protocol.trials is None:
            return cls(models, tests)
        rows = protocol.trials.select(
            pl.col("model").cast(pl.Enum(models.ids)), pl.col("session").cast(pl.Enum(tests.ids))
        )
        return cls(models, tests, Pairs(*(column.to_physical().cast(pl.Int32).to_numpy() for column in rows)))

    def narrowed(self) -> Self:
        """Keep a model or a test only on the branches where it has a trial, so that a short list costs little."""
        models: Placement = {}
        tests: Placement = {}
        for branch in filter(self.tests.places.__contains__, self.models.places):
            of_models, of_tests = self.models.places[branch], self.tests.places[branch]
            if self.pairs is not None:
                taken = of_models[self.pairs.models] & of_tests[self.pairs.tests]
                of_models = np.bincount(self.pairs.models[taken], minlength=len(of_models)) > 0
                of_tests = np.bincount(self.pairs.tests[taken], minlength=len(of_tests)) > 0
            if of_models.any():
                models[branch], tests[branch] = of_models, of_tests
        return replace(self, models=replace(self.models, places=models), tests=replace(self.tests, places=tests))


@dataclass(frozen=True, eq=False)
class Corpus:
    """The features of some sessions, under each input that is wanted of them."""

    features: Mapping[Input, Features]
    role: str = "eval"
    speakers: Mapping[Branch, Mapping[str, int]] = field(default_factory=dict)
    """For background sessions that are to be tested: each one's speaker within each branch's background."""
    represented: Mapping[Branch, Parts] = field(default_factory=dict)
    """The sessions as each back end represents them, which a published system holds instead of their features."""
    _views: dict[Branch, Sessions] = field(default_factory=dict, init=False)

    def sessions(self, branch: Branch, source: Input) -> Sessions:
        return self._views.setdefault(branch, Sessions(self.features[source], self.role))
