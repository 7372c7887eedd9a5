"""Building a recipe's tree."""

from collections.abc import Mapping

from supervox.recipes import Recipe
from supervox.store import Digest
from supervox.system.by_gender import ByGender
from supervox.system.calibrated import Calibrated
from supervox.system.fused import Fused
from supervox.system.leaf import Leaf
from supervox.system.node import Node
from supervox.system.routed import Routed
from supervox.system.table import Branch

type Roots = Mapping[Branch, Digest]

UNTRAINED = Digest("0" * 64)
"""Stands for a branch's scorer in a tree that only routes."""


def build_tree(recipe: Recipe, roots: Roots, calibration: Digest | None = None) -> Node:
    return calibrated_tree(recipe, roots, calibration) if recipe.calibrated else _member(recipe, roots, "")


def calibrated_tree(recipe: Recipe, roots: Roots, calibration: Digest | None = None) -> Calibrated:
    fused = Fused({member: _member(recipe, roots, member) for member in recipe.members})
    return Calibrated({"fused": fused}, fused, recipe, calibration)


def _member(recipe: Recipe, roots: Roots, member: str) -> Node:
    routes = {route: _route(recipe, roots, member, route) for route in recipe.all_routes}
    return Routed(routes, recipe, member) if recipe.routes else routes[""]


def _route(recipe: Recipe, roots: Roots, member: str, route: str) -> Node:
    source = recipe.design(member, route).input
    branches = (branch for branch in sorted(roots) if (branch.member, branch.route) == (member, route))
    leaves = {branch.gender: Leaf(branch, source, roots[branch]) for branch in branches}
    return leaves.get("") or ByGender(leaves)
