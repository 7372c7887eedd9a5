"""A system has one branch for each fused member, route and gender. Each trial takes one branch of each member."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

import polars as pl

from supervox.cluster.pool import Pool
from supervox.corpus.catalog import Catalog
from supervox.corpus.lists.protocol import Protocol
from supervox.corpus.selection import matches
from supervox.errors import SupervoxError, listing
from supervox.recipes.recipe import Recipe

POOLED = ""
"""The gender of a branch that ignores it."""


class Branch(NamedTuple):
    member: str
    route: str
    gender: str

    @property
    def label(self) -> str:
        return ".".join(filter(None, self))


def over_branches[T, R](pool: Pool, inputs: Mapping[Branch, T], work: Callable[[Branch, T], R]) -> dict[Branch, R]:
    """Genders run side by side. Branches of one gender run in turn, so that later ones find shared work stored."""

    def in_turn(gender: str) -> dict[Branch, R]:
        return {branch: work(branch, each) for branch, each in inputs.items() if branch.gender == gender}

    results = pool.side_by_side([partial(in_turn, gender) for gender in sorted({branch.gender for branch in inputs})])
    return {branch: next(done[branch] for done in results if branch in done) for branch in inputs}


def route_trials(
    catalog: Catalog, recipe: Recipe, protocol: Protocol, branches: Collection[Branch]
) -> dict[Branch, Protocol]:
    """Each branch's share of the trials, where it has any."""
    models, tests = _route_marks(catalog, recipe, protocol)
    _refuse_unrouted(recipe, protocol, models, tests)
    shares = {}
    for number, route in enumerate(recipe.all_routes):
        on_route = (pl.col("routes") & (1 << number)) > 0
        if (share := protocol.narrowed(models.filter(on_route)["model"], tests.filter(on_route)["session"])).has_trials:
            shares[route] = share
    routed = {}
    for member, (route, share) in product(recipe.members, shares.items()):
        if len(shares) > 1 and recipe.design(member, route).norm.method == "none":
            raise SupervoxError("Routes are pooled only after normalisation, so norm.method cannot be none")
        genders = [branch.gender for branch in branches if branch[:2] == (member, route)]
        for gender, names in _by_gender(catalog, share, genders).items():
            routed[Branch(member, route, gender)] = share.narrowed(names, share.tests)
    return routed


def routable(catalog: Catalog, recipe: Recipe, protocol: Protocol) -> Protocol:
    """The listed trials that take some route."""
    assert protocol.trials is not None
    marked = _mark_trials(protocol.trials, *_route_marks(catalog, recipe, protocol))
    return Protocol.listed(protocol.enrolment, protocol.trials.filter(marked["routes"] > 0))


def _route_marks(catalog: Catalog, recipe: Recipe, protocol: Protocol) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each model's and each test's `routes`: a bit for every route that it could take."""
    sessions = catalog.sessions

    def marks(side: str) -> pl.DataFrame:
        bits = [
            matches(sessions, getattr(route, side), f"routes.{name}.{side}").cast(pl.Int64) * (1 << number)
            for number, (name, route) in enumerate(recipe.all_routes.items())
        ]
        return sessions.select("session", routes=pl.sum_horizontal(bits))

    enrolled = protocol.enrolment.select("model", "session").join(marks("enrol"), on="session")
    tests = marks("test").filter(pl.col("session").is_in(protocol.tests.implode()))
    return enrolled.group_by("model").agg(pl.col("routes").bitwise_and()).sort("model"), tests


def _mark_trials(trials: pl.DataFrame, models: pl.DataFrame, tests: pl.DataFrame) -> pl.DataFrame:
    both = (
        trials.select("model", "session")
        .join(models, on="model", maintain_order="left")
        .join(tests, on="session", maintain_order="left")
    )
    return both.select("model", "session", routes=pl.col("routes") & pl.col("routes_right"))


def _refuse_unrouted(recipe: Recipe, protocol: Protocol, models: pl.DataFrame, tests: pl.DataFrame) -> None:
    if not recipe.routes:
        return
    columns = listing(recipe.conditions)
    if not (lost := models.filter(routes=0)).is_empty():
        raise SupervoxError(
            f"These models match no route, or mix sessions of different {columns}: {listing(lost['model'])}"
        )
    if not (lost := tests.filter(routes=0)).is_empty():
        raise SupervoxError(f"These tests match no route by their {columns}: {listing(lost['session'])}")
    trials = protocol.trials
    if trials is None:  # one model and one test stand for all that are marked alike
        trials = models.unique("routes", keep="first").join(tests.unique("routes", keep="first"), how="cross")
    marked = _mark_trials(trials, models, tests).with_columns(pl.col("routes").bitwise_count_ones())
    for faulty, problem in ((pl.col("routes") == 0, "no route"), (pl.col("routes") > 1, "more than one route")):
        if not (found := marked.filter(faulty)).is_empty():
            raise SupervoxError(
                f"These trials match {problem} by their {columns}: {listing(found['model'] + ' ' + found['session'])}"
            )


def _by_gender(catalog: Catalog, protocol: Protocol, trained: Collection[str]) -> dict[str, pl.Series]:
    """The models of each gender that has any. A model's gender is that of its sessions."""
    if POOLED in trained:
        return {POOLED: protocol.enrolment["model"].unique()}
    known = protocol.enrolment.select("model", "session").join(
        catalog.sessions.select("session", "gender"), on="session"
    )
    genders = known.group_by("model").agg(pl.col("gender").drop_nulls().unique().sort().str.join()).sort("model")
    groups = {gender: table["model"] for (gender,), table in genders.group_by("gender", maintain_order=True)}
    faults = {"": "have no gender", "fm": "mix sessions of both genders"}
    messages = [
        f"These models {faults.get(gender, f'are of gender {gender}, which the background lacks')}: {listing(models)}"
        for gender, models in groups.items()
        if gender not in trained
    ]
    if messages:
        raise SupervoxError(
            "\n".join([*messages, "Mend the catalog's gender column, or train with ubm.by_gender=false"])
        )
    return dict(sorted(groups.items()))
