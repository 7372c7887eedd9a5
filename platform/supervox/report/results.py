"""A run's scores as one dataset, and their evaluation."""

import polars as pl
import xarray as xr

from supervox.arrays import Array
from supervox.corpus.key import MOST_COMBINATIONS, Key
from supervox.corpus.tables import FILE, ROW
from supervox.pipeline.plan import Outcome
from supervox.pipeline.score import Scores
from supervox.report.conditions import Context
from supervox.report.evaluation import Evaluation, Judge
from supervox.scoring.metrics import SRE08
from supervox.store.dataset import open_dataset
from supervox.store.store import Store

_MOST_VALUES = 10  # of a column that is reported by unasked
_MOST_FLAGS = 12


def scores_dataset(store: Store, scores: Scores) -> xr.Dataset:
    """`score` along `trial` for a list, in its order; otherwise a lazy matrix of models by sessions."""
    if (trials := scores.protocol.trials) is None:
        return open_dataset(store, scores.tiles).drop_attrs(deep=False)
    text = {name: ("trial", _objects(trials[name])) for name in ("model", "session", "label") if name in trials.columns}
    return xr.Dataset({"score": ("trial", scores.listed)}, coords=text)


def evaluate_run(outcome: Outcome) -> Evaluation | None:
    """None unless trials were scored, with both labels among them."""
    if outcome.scores is None or (trials := outcome.scores.protocol.trials) is None:
        return None
    if "label" not in trials.columns or trials["label"].n_unique() < 2:
        return None
    protocol, sessions = outcome.scores.protocol, outcome.corpus.catalog.sessions
    extra = [
        name
        for name in trials.columns
        if name not in ("model", "session", "label", "score", FILE, ROW) and "," not in name
    ]
    flags = [name for name in extra if 1 < trials[name].n_unique() <= _MOST_VALUES][:_MOST_FLAGS]
    while flags and trials.select(flags).n_unique() > MOST_COMBINATIONS:
        flags.pop()
    used = sessions.filter(pl.col("session").is_in(protocol.sessions.implode()))
    columns = dict.fromkeys(["gender", "channel", "language", *outcome.system.recipe.conditions])
    varying = [
        name
        for name in columns
        if name in used.columns and name not in flags and 1 < used[name].n_unique() <= _MOST_VALUES // 2
    ]
    by = ["enrol.gender" if name == "gender" else f"enrol.{name},{name}" for name in varying]

    key = Key([trials], flags)
    scores, _ = key.align([trials.select("model", "session", score=outcome.scores.listed)], "The run")
    judge = Judge(key, Context(sessions, protocol.enrolment), SRE08)
    return judge.evaluate(scores, [*flags, *by], calibrated=outcome.system.calibration is not None)


def _objects(texts: pl.Series) -> Array:
    """Rows with the same text share one Python string."""
    distinct = texts.unique()
    return distinct.to_numpy().take(texts.cast(pl.Enum(distinct)).to_physical().to_numpy())
