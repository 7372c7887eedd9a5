"""A run's scores as one dataset, and their error rates."""

from dataclasses import asdict
from typing import Any

import polars as pl
import xarray as xr

from supervox.arrays import Array
from supervox.pipeline.score import Scores
from supervox.scoring.metrics import SRE08, Hull
from supervox.store.dataset import open_dataset
from supervox.store.store import Store


def scores_dataset(store: Store, scores: Scores) -> xr.Dataset:
    """`score` along `trial` for a list, in its order; otherwise a lazy matrix of models by sessions."""
    if (trials := scores.trials) is None:
        dataset = open_dataset(store, scores.tiles).drop_attrs(deep=False)
    else:
        text = {
            name: ("trial", _objects(trials[name])) for name in ("model", "session", "label") if name in trials.columns
        }
        dataset = xr.Dataset({"score": ("trial", trials["score"].to_numpy(writable=True))}, coords=text)
    return dataset.assign_attrs(calibrated=False)


def error_rates(scores: Scores) -> dict[str, Any] | None:
    """None unless the trials are labelled, with both labels present."""
    if (trials := scores.trials) is None or "label" not in trials.columns:
        return None
    targets, nontargets = (
        trials.select("label", "score").filter(label=label)["score"].to_numpy() for label in ("target", "nontarget")
    )
    if not (len(targets) and len(nontargets)):
        return None
    hull = Hull.of(targets, nontargets)
    return {
        "eer": hull.equal_error_rate(),
        "min_dcf": hull.minimum_cost(SRE08),
        "cost": asdict(SRE08),
        "targets": len(targets),
        "nontargets": len(nontargets),
        "calibrated": False,
    }


def _objects(texts: pl.Series) -> Array:
    """Rows with the same text share one Python string."""
    distinct = texts.unique()
    return distinct.to_numpy().take(texts.cast(pl.Enum(distinct)).to_physical().to_numpy())
