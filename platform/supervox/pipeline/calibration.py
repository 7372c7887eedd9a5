"""Train the calibration: on a list that the user names, or on background speakers by cross-validation."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from supervox.corpus.catalog import Catalog
from supervox.corpus.lists.folds import draw_folds
from supervox.corpus.lists.protocol import Protocol
from supervox.corpus.selection import require_columns, with_origins
from supervox.errors import SupervoxError, listing
from supervox.pipeline.branches import Branch, routable, route_trials
from supervox.pipeline.corpus import Corpus
from supervox.pipeline.division import divide_background
from supervox.pipeline.score import collect, score_members
from supervox.pipeline.side import side_information, value_pairs
from supervox.pipeline.train import train_branches
from supervox.recipes.recipe import Recipe
from supervox.stages.fusion import calibrate
from supervox.store.store import Digest

MIN_TRIALS = 30  # of each kind
MIN_SPEAKERS = 8  # or models, where speakers are unknown


@dataclass(frozen=True, eq=False)
class Fold:
    name: str
    protocol: Protocol
    held_out: list[str]
    """The background speakers in its trials, for which the branches are trained anew."""


def plan_folds(catalog: Catalog, recipe: Recipe, background: pl.DataFrame, named: Protocol | None) -> list[Fold]:
    """The trials that will calibrate, checked before any computing."""
    if not recipe.calibrated:
        return []
    settings = recipe.calibration
    require_columns(catalog.sessions, settings.side.columns, "calibration.side")
    if named is not None:
        folds = [Fold("calibration", named, [])]
    else:
        alike = [*recipe.conditions, *settings.side.columns, *{"channel"}.intersection(background.columns)]
        drawn = draw_folds(background, settings.folds, settings.enrol_sessions, alike, recipe.seed)
        usable = {number: routable(catalog, recipe, protocol) for number, protocol in drawn.items()}
        folds = [
            Fold(f"fold-{number}", protocol, _speakers(catalog, protocol.sessions).to_list())
            for number, protocol in usable.items()
            if protocol.has_trials
        ]
    _require_enough(catalog, folds)
    for fold in folds:
        with _within(fold):
            route_trials(catalog, recipe, fold.protocol, divide_background(recipe, background, None, fold.held_out))
    return folds


def train_calibration(
    corpus: Corpus, recipe: Recipe, background: pl.DataFrame, branches: Mapping[Branch, Digest], folds: list[Fold]
) -> Digest:
    folds = [replace(fold, protocol=fold.protocol.without(corpus.bad["session"])[0]) for fold in folds]
    folds = [fold for fold in folds if fold.protocol.has_trials]
    _require_enough(corpus.catalog, folds)
    scores, sources = [], []
    for fold in folds:
        aside, role = replace(corpus, runner=corpus.runner.aside(fold.name)), "calibration"
        with _within(fold):
            if fold.held_out:
                branches, role = (
                    train_branches(aside, divide_background(recipe, background, corpus.features, fold.held_out)),
                    "background",
                )
            tiles = score_members(aside, recipe, branches, fold.protocol, role)
        sources += [tile.scores for each in tiles.values() for tile in each]
        scores.append([collect(corpus.runner, each, len(_trials([fold]))) for each in tiles.values()])

    trials = _trials(folds)
    enrolment = pl.concat(fold.protocol.enrolment for fold in folds)
    models, tests, pairs = side_information(
        corpus.catalog, recipe, Protocol.listed(enrolment, trials), corpus.features, corpus.features
    )
    assert pairs is not None
    settings = recipe.calibration
    job = calibrate(
        side=settings.side,
        prior=settings.prior,
        equal_weights=settings.equal_weights,
        tiles=sources,
        scores=dict(zip([member or "score" for member in recipe.members], np.hstack(scores), strict=True)),
        facts=settings.side.inputs(models, tests, pairs),
        is_target=(trials["label"] == "target").to_numpy(),
    )
    return corpus.runner.name("calibration", corpus.runner.map("calibration", [job])[0])


def require_value_pairs(catalog: Catalog, recipe: Recipe, folds: list[Fold], protocol: Protocol | None) -> None:
    """An offset learnt from one kind of trial would be infinite, and one from none would be a guess."""
    if not recipe.calibration.side.pair:
        return
    enrolment, trials = pl.concat(fold.protocol.enrolment for fold in folds), _trials(folds)
    kinds = [value_pairs(catalog, recipe, Protocol.listed(enrolment, each)) for each in trials.partition_by("label")]
    needed = set.union(*kinds, value_pairs(catalog, recipe, protocol) if protocol else set())
    if lacking := needed - set.intersection(*kinds):
        raise SupervoxError(
            f"The calibration needs target and non-target trials of: {listing(sorted(lacking))}. "
            "Change calibration.side.pair"
        )


def _trials(folds: list[Fold]) -> pl.DataFrame:
    tables = [fold.protocol.trials for fold in folds if fold.protocol.trials is not None]
    empty = pl.DataFrame(schema=dict.fromkeys(("model", "session", "label"), pl.String))
    return pl.concat([empty, *(table.select(empty.columns) for table in tables)])


def _speakers(catalog: Catalog, sessions: pl.Series) -> pl.Series:
    return with_origins(catalog.sessions.filter(pl.col("session").is_in(sessions.implode())))["speaker"].unique()


def _require_enough(catalog: Catalog, folds: list[Fold]) -> None:
    trials = _trials(folds)
    targets = trials.filter(label="target")
    speakers = min(len(_speakers(catalog, targets["session"].unique())), targets["model"].n_unique())
    if min(len(targets), len(trials) - len(targets)) < MIN_TRIALS or speakers < MIN_SPEAKERS:
        raise SupervoxError(
            f"Calibration needs {MIN_TRIALS} trials of each kind and targets of {MIN_SPEAKERS} speakers, but has "
            f"{len(targets):,} target trials of {speakers:,} speakers and {len(trials) - len(targets):,} others. "
            "Add background speakers with two or more recordings, or name a larger list with --calibration-trials"
        )


@contextmanager
def _within(fold: Fold) -> Iterator[None]:
    try:
        yield
    except SupervoxError as error:
        context = (
            f"With the speakers of calibration {fold.name} held out" if fold.held_out else "In the calibration list"
        )
        raise SupervoxError(f"{context}: {error}") from None
