"""Training a whole system: what that needs, checked before any computing, and then its branches and folds at once."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import polars as pl

from supervox.corpus import Catalog, Protocol
from supervox.engine import Engine
from supervox.extractors import Features
from supervox.recipes import Input, Recipe
from supervox.store import Digest
from supervox.system import (
    UNTRAINED,
    Branch,
    Corpus,
    Policy,
    Roots,
    Trials,
    build_tree,
    draw_impostors,
    save_impostors,
    system_node,
)
from supervox.training import calibration
from supervox.training.calibration import Fold, FoldScores
from supervox.training.corpus import Needs
from supervox.training.train import train_branches
from supervox.training.training_sets import TrainingSets, select_training_sets


class SystemPlan:
    """A recipe that the background can support. Making it adds what training will read to the `needs`."""

    def __init__(
        self, catalog: Catalog, recipe: Recipe, background: pl.DataFrame, named: Protocol | None, needs: Needs
    ) -> None:
        """`named` are the user's trials to calibrate on, if there are any."""
        self._catalog = catalog
        self._recipe = recipe
        self._background = background
        sets = select_training_sets(recipe, background)
        self.tree = build_tree(recipe, dict.fromkeys(sets, UNTRAINED))
        for drawn in (selected.background for selected in sets.values()):
            needs.sessions[drawn.design.input] |= drawn.candidates
            for variant in drawn.design.variants:
                needs.copies[drawn.design.frontend][variant] |= drawn.copied

        self._impostors = draw_impostors(recipe, background)
        for source in recipe.inputs:
            needs.sessions[source].update(self._impostors["session"])
        needs.roles.update(dict.fromkeys(background["session"], "background"))
        needs.roles.update(dict.fromkeys(named.sessions if named else (), "calibration"))

        self._folds = calibration.plan_folds(catalog, recipe, background, named) if recipe.calibrated else []
        for fold in self._folds:
            with fold.explaining():
                branches = select_training_sets(recipe, background, None, fold.held_out)
                tree = build_tree(recipe, dict.fromkeys(branches, UNTRAINED))
                routed = tree.route(Trials.of(fold.protocol, catalog.sessions, recipe))
            needs.add(tree, routed.models, routed.tests)

    def require(self, protocol: Protocol | None, policy: Policy | None) -> None:
        """Refuse trials that the calibration could not serve, and a false-alarm rate that the impostors could not."""
        if policy is not None:
            policy.require(self._impostors["_person"].n_unique())
        calibration.require_value_pairs(self._catalog, self._recipe, self._folds, protocol)

    def train(self, on: Engine, features: Mapping[Input, Features], bad: pl.Series, trained_on: pl.DataFrame) -> Digest:
        """Train without the `bad` sessions, and return the stored system. It records whom it was `trained_on`."""
        catalog, recipe = self._catalog, self._recipe
        usable = ~pl.col("session").is_in(bad.implode())
        background = self._background.filter(usable)
        impostors = self._impostors.filter(usable)
        sets = select_training_sets(recipe, background, features)
        folds = self._folds and calibration.without_sessions(catalog, self._folds, bad)
        named_before = set(on.named)

        def score(fold: Fold, roots: Roots) -> FoldScores:
            with fold.explaining():
                return calibration.score_fold(on.aside(fold.name), catalog, recipe, features, fold, roots)

        def cross_validate(fold: Fold, without_fold: Mapping[Branch, TrainingSets]) -> FoldScores:
            with fold.explaining():
                roots = train_branches(on.aside(fold.name), features, without_fold)
            return score(fold, roots)

        work: list[Callable[[], Any]] = [partial(train_branches, on, features, sets, impostors["session"].to_list())]
        for fold in (fold for fold in folds if fold.held_out):
            with fold.explaining():
                without_fold = select_training_sets(recipe, background, features, fold.held_out)
            work.append(partial(cross_validate, fold, without_fold))
        roots, *scored = on.together(work)
        scored += [score(fold, roots) for fold in folds if not fold.held_out]

        corpus = Corpus(features)
        backgrounds = {branch: selected.background for branch, selected in sets.items()}
        trained_on = trained_on.filter(usable).fill_null("")
        fitted = calibration.train_calibration(on, catalog, recipe, corpus, folds, scored) if folds else None
        job = system_node(
            recipe=recipe,
            sessions=trained_on["session"].to_list(),
            speakers=trained_on["speaker"].to_list(),
            audio=trained_on["audio"].to_list(),
            calibration=fitted,
            impostors=save_impostors(on, corpus, recipe, impostors, backgrounds) if len(impostors) else None,
            pieces={name: digest for name, digest in on.named.items() if name not in named_before},
            **{branch.role: root for branch, root in roots.items()},
        )
        return on.write(job)
