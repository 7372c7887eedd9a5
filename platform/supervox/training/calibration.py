"""Training the calibration: on a list that the user names, or on background speakers by cross-validation."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from supervox.arrays import Array, Pairs, Rows
from supervox.corpus import Catalog, Protocol, require_columns, with_origins
from supervox.corpus.lists.folds import draw_folds
from supervox.engine import Engine, Output, listed_scores, op
from supervox.errors import SupervoxError, listing
from supervox.extractors import Features
from supervox.recipes import Input, Recipe
from supervox.scoring.calibration import Calibration, QualityMeasures
from supervox.store import Digest, Store, kinds
from supervox.system import Corpus, Roots, Trials, calibrated_tree
from supervox.system.calibrated import with_durations
from supervox.system.grid import quality_rows
from supervox.system.routed import on_some_route

MIN_TRIALS = 30  # of each kind
MIN_SPEAKERS = 8  # or models, where speakers are unknown


@dataclass(frozen=True, eq=False)
class Fold:
    name: str
    protocol: Protocol
    held_out: list[str]
    """The background speakers in its trials, without whom the branches are trained anew. A user's list has none."""

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Say in an error's message that it arose in this fold."""
        try:
            yield
        except SupervoxError as error:
            held_out = f"With the speakers of calibration {self.name} held out"
            raise SupervoxError(f"{held_out if self.held_out else 'In the calibration list'}: {error}") from None


class FoldScores(NamedTuple):
    scores: Array  # (members, trials)
    tiles: list[Digest]


def plan_folds(catalog: Catalog, recipe: Recipe, background: pl.DataFrame, named: Protocol | None) -> list[Fold]:
    """Return the trials that will calibrate."""
    settings = recipe.calibration
    require_columns(catalog.sessions, settings.side.columns, "calibration.side")
    if named is not None:
        return _require_enough(catalog, [Fold("calibration", named, [])])
    alike = [*recipe.columns, *{"channel"}.intersection(background.columns)]
    folds = []
    for number, drawn in draw_folds(background, settings.folds, settings.enrol_sessions, alike, recipe.seed).items():
        assert drawn.trials is not None
        usable = drawn.trials.filter(on_some_route(recipe, Trials.of(drawn, catalog.sessions, recipe)))
        protocol = Protocol.listed(drawn.enrolment, usable)
        folds.append(Fold(f"fold-{number}", protocol, _speakers(catalog, protocol.sessions).to_list()))
    return _require_enough(catalog, folds)


def without_sessions(catalog: Catalog, folds: list[Fold], bad: pl.Series) -> list[Fold]:
    return _require_enough(catalog, [replace(fold, protocol=fold.protocol.without(bad)[0]) for fold in folds])


def score_fold(
    on: Engine, catalog: Catalog, recipe: Recipe, features: Mapping[Input, Features], fold: Fold, roots: Roots
) -> FoldScores:
    """Score a fold's trials with each fused member."""
    tree = calibrated_tree(recipe, roots)
    corpus = Corpus(features, "background" if fold.held_out else "calibration")
    trials = tree.prepare(on, corpus, Trials.of(fold.protocol, catalog.sessions, recipe))
    members = tree.fused.score_each(on, trials)
    scores = [listed_scores(on, tiles, len(_trials([fold]))) for tiles in members]
    return FoldScores(np.array(scores), [tile.scores for tiles in members for tile in tiles])


def train_calibration(
    on: Engine, catalog: Catalog, recipe: Recipe, corpus: Corpus, folds: list[Fold], scored: list[FoldScores]
) -> Digest:
    settings, key = recipe.calibration, _trials(folds)
    trials = Trials.of(Protocol.listed(_enrolment(folds), key), catalog.sessions, recipe)
    assert trials.pairs is not None
    tables = (with_durations(recipe, corpus, table) for table in (trials.models, trials.tests))
    models, tests = (quality_rows(table, settings.side) for table in tables)
    names = [member or "score" for member in recipe.members]
    job = calibrate(
        side=settings.side,
        prior=settings.prior,
        equal_weights=settings.equal_weights,
        tiles=[tile for fold in scored for tile in fold.tiles],
        scores=dict(zip(names, np.hstack([fold.scores for fold in scored]), strict=True)),
        facts=settings.side.of_trials(models, tests, trials.pairs),
        is_target=(key["label"] == "target").to_numpy(),
    )
    [calibration] = on.run("calibration", [job])
    return on.name("calibration", calibration)


def require_value_pairs(catalog: Catalog, recipe: Recipe, folds: list[Fold], protocol: Protocol | None) -> None:
    """An offset learnt from one kind of trial would be infinite, and one from none would be a guess."""
    if not recipe.calibration.side.pair:
        return
    of_each_label = (Protocol.listed(_enrolment(folds), trials) for trials in _trials(folds).partition_by("label"))
    seen = [_value_pairs(catalog, recipe, trials) for trials in of_each_label]
    needed = set.union(*seen, _value_pairs(catalog, recipe, protocol) if protocol else set())
    if lacking := needed - set.intersection(*seen):
        raise SupervoxError(
            f"The calibration needs target and non-target trials of: {listing(sorted(lacking))}. "
            "Change calibration.side.pair"
        )


def _value_pairs(catalog: Catalog, recipe: Recipe, protocol: Protocol) -> set[str]:
    """Return the pairs of values that these trials need an offset for. No audio is needed to tell."""
    trials = Trials.of(protocol, catalog.sessions, recipe)
    names: set[str] = set()
    for column in recipe.calibration.side.pair:
        measures = QualityMeasures(pair=(column,))
        models, tests = quality_rows(trials.models, measures), quality_rows(trials.tests, measures)
        pairs = trials.pairs or Pairs.distinct(models[f"column:{column}"], tests[f"column:{column}"])
        names.update(measures.of_trials(models, tests, pairs))
    return names


def _enrolment(folds: list[Fold]) -> pl.DataFrame:
    return pl.concat(fold.protocol.enrolment for fold in folds)


def _trials(folds: list[Fold]) -> pl.DataFrame:
    tables = [fold.protocol.trials for fold in folds if fold.protocol.trials is not None]
    empty = pl.DataFrame(schema=dict.fromkeys(("model", "session", "label"), pl.String))
    return pl.concat([empty, *(table.select(empty.columns) for table in tables)])


def _speakers(catalog: Catalog, sessions: pl.Series) -> pl.Series:
    return with_origins(catalog.sessions.filter(pl.col("session").is_in(sessions.implode())))["speaker"].unique()


def _require_enough(catalog: Catalog, folds: list[Fold]) -> list[Fold]:
    """Return the folds that have trials, if they are enough together."""
    trials = _trials(folds)
    targets = trials.filter(label="target")
    speakers = min(len(_speakers(catalog, targets["session"].unique())), targets["model"].n_unique())
    if min(len(targets), len(trials) - len(targets)) < MIN_TRIALS or speakers < MIN_SPEAKERS:
        raise SupervoxError(
            f"Calibration needs {MIN_TRIALS} trials of each kind and targets of {MIN_SPEAKERS} speakers, but has "
            f"{len(targets):,} target trials of {speakers:,} speakers and {len(trials) - len(targets):,} others. "
            "Add background speakers with two or more recordings, or name a larger list with --calibration-trials"
        )
    return [fold for fold in folds if fold.protocol.has_trials]


@op(kinds.CALIBRATION)
def calibrate(
    _store: Store,
    *,
    side: QualityMeasures,
    prior: float,
    equal_weights: bool,
    tiles: list[Digest],
    scores: Rows,
    facts: Rows,
    is_target: Array,
) -> Output:
    """The scores were read from the `tiles`, which are named for the lineage. `facts` are the quality measures."""
    scores, quality = dict(sorted(scores.items())), dict(sorted(facts.items()))
    fitted = Calibration.fit(side, scores, quality, is_target, prior, equal=equal_weights)
    if not any(values[is_target].mean() > values[~is_target].mean() for values in scores.values()):
        raise SupervoxError("The calibration's target trials score no higher than its others. Check their labels")
    summary = {"offset": fitted.offset, "targets": int(is_target.sum()), "nontargets": int((~is_target).sum())}
    return Output({"input": fitted.names, "weight": fitted.weights}, summary)
