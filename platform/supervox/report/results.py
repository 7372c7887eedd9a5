"""A run's scores as one dataset, and their evaluation."""

from collections.abc import Collection

import polars as pl
import xarray as xr

from supervox.arrays import Array
from supervox.corpus.lists.key import MAX_COMBINATIONS, Key
from supervox.corpus.tables import FILE, ROW, among
from supervox.report.conditions import CatalogTables
from supervox.report.evaluation import Evaluation, Evaluator
from supervox.report.matrix import evaluate_matrix
from supervox.scoring.metrics import SRE08
from supervox.store import Store
from supervox.store.dataset import open_dataset
from supervox.training.experiment import Outcome, Scores

_MAX_VALUES = 10  # of a column that is reported by unasked
_MAX_FLAGS = 12


def scores_dataset(store: Store, scores: Scores) -> xr.Dataset:
    """Return `score` along `trial` for a list, in its order; otherwise a lazy matrix of models by sessions."""
    if (trials := scores.protocol.trials) is None:
        return open_dataset(store, scores.index).drop_attrs(deep=False)
    text = {name: ("trial", _objects(trials[name])) for name in ("model", "session", "label") if name in trials.columns}
    return xr.Dataset({"score": ("trial", scores.listed)}, coords=text)


def evaluate_run(outcome: Outcome) -> Evaluation | None:
    """Return None unless trials were scored, with both labels among them. A large matrix needs the run's workers."""
    if (scores := outcome.scores) is None:
        return None
    context = CatalogTables(outcome.catalog.sessions, scores.protocol.enrolment)
    calibrated = outcome.system.calibration is not None
    if (trials := scores.protocol.trials) is None:
        return evaluate_matrix(outcome.engine, scores, context, _conditions(outcome, scores), calibrated=calibrated)
    if "label" not in trials.columns or trials["label"].n_unique() < 2:
        return None
    flags = _flags(trials)
    key = Key([trials], flags)
    aligned, _ = key.align([trials.select("model", "session", score=scores.listed)], "The run")
    by = [*flags, *_conditions(outcome, scores, flags)]
    return Evaluator(key, context, SRE08).evaluate(aligned, by, calibrated=calibrated)


def _flags(trials: pl.DataFrame) -> list[str]:
    """Return the list's further columns that are worth reporting by."""
    extra = [name for name in trials.columns if name not in ("model", "session", "label", "score", FILE, ROW)]
    flags = [name for name in extra if "," not in name and 1 < trials[name].n_unique() <= _MAX_VALUES][:_MAX_FLAGS]
    while flags and trials.select(flags).n_unique() > MAX_COMBINATIONS:
        flags.pop()
    return flags


def _conditions(outcome: Outcome, scores: Scores, taken: Collection[str] = ()) -> list[str]:
    """Return the catalog's columns that are worth reporting by."""
    used = outcome.catalog.sessions.filter(among("session", scores.protocol.sessions))
    columns = dict.fromkeys(["gender", "channel", "language", *outcome.system.recipe.conditions])
    return [
        "enrol.gender" if name == "gender" else f"enrol.{name},{name}"
        for name in columns
        if name in used.columns and name not in taken and 1 < used[name].n_unique() <= _MAX_VALUES // 2
    ]


def _objects(texts: pl.Series) -> Array:
    """Rows with the same text share one Python string."""
    distinct = texts.unique()
    return distinct.to_numpy().take(texts.cast(pl.Enum(distinct)).to_physical().to_numpy())
