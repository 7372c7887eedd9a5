"""`score`: scoring trials with a trained system."""

from typing import TYPE_CHECKING

from supervox.api.arguments import ScoreArguments, takes
from supervox.api.engine import run_and_report, title_of
from supervox.api.sources import own_store, require_system
from supervox.corpus import Lists, read_catalog
from supervox.training.experiment import Experiment

if TYPE_CHECKING:
    import xarray as xr


@takes(ScoreArguments)
def score(given: ScoreArguments) -> "xr.Dataset":
    """Enrol models and score trials with a trained system, and return the scores as `run` does."""
    system, store = require_system(given.system, own_store(given))
    catalog = read_catalog(given.catalog)
    lists = Lists(catalog, given.enroll, given.trials)
    experiment = Experiment(system, catalog, lists, scoring=True, leaks=given.leaks)
    return run_and_report(experiment, title_of(given.system, given.catalog), store, given)
