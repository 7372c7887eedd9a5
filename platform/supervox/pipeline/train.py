"""Recipe and background in, trained system out."""

from functools import partial

import polars as pl

from supervox.pipeline.background import Background, divide_background
from supervox.pipeline.sessions import Sessions
from supervox.pipeline.stored import open_stored
from supervox.pipeline.trained import Trained, save_system
from supervox.recipes.recipe import Recipe
from supervox.stages.cohorts import normalised_node
from supervox.stages.nap import train_nap
from supervox.stages.svm import train_svm
from supervox.stages.ubm import train_ubm
from supervox.stages.vectors import make_vectors, space_node
from supervox.store.parts import select
from supervox.store.store import Digest


def train_system(sessions: Sessions, recipe: Recipe, background: pl.DataFrame) -> Trained:
    runner = sessions.runner
    before = set(runner.named)
    branches = {
        branch: partial(_train_branch, sessions.within(chosen.sessions, "background", branch), recipe, chosen)
        for branch, chosen in divide_background(recipe, background, sessions.frames).items()
    }
    roots = dict(zip(branches, runner.pool.side_by_side(list(branches.values())), strict=True))
    pieces = {name: digest for name, digest in runner.named.items() if name not in before}
    return save_system(runner, recipe, roots, background, pieces)


def _train_branch(sessions: Sessions, recipe: Recipe, background: Background) -> Digest:
    runner = sessions.runner
    features = select(sessions.features, background.ubm)
    ubm = train_ubm(runner, features, sessions.frames, recipe.frontend, recipe.ubm, recipe.seed)

    nap = None
    if recipe.nap.rank:
        statistics = sessions.statistics(ubm, background.nap)
        nap = train_nap(
            runner, statistics, background.nap, ubm, recipe.supervectors.relevance, recipe.nap.rank, recipe.seed
        )
    space = runner.run_here(space_node(supervectors=recipe.supervectors, ubm=ubm, nap=nap))

    negatives = make_vectors(runner, "negatives", sessions.statistics(ubm, background.negatives), space)
    system = train_svm(runner, space, negatives, background.negatives)

    if recipe.norm.method == "z":
        cohort = open_stored(runner.store, system).represent(sessions, background.z_cohort, "Z cohort")
        system = runner.run_here(normalised_node(inner=system, z_cohort=runner.name("z_cohort", runner.index(cohort))))
    return system
