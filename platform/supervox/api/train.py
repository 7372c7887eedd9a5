"""`train`: training a system, to score with later."""

from typing import TYPE_CHECKING

from supervox.api.arguments import TrainArguments, takes
from supervox.api.engine import run_and_report, title_of
from supervox.api.sources import own_store, recipe_to_train
from supervox.corpus import Lists, read_catalog
from supervox.training.experiment import Experiment

if TYPE_CHECKING:
    import xarray as xr


@takes(TrainArguments)
def train(given: TrainArguments) -> "xr.Dataset":
    """Train a system on the catalog's background. Pass `out` to `score` to use it.

    Returns:
        The sessions and speakers that it was trained on, with its `artifacts` in the attributes.
    """
    recipe, store = recipe_to_train(given.recipe, own_store(given), given)
    catalog = read_catalog(given.catalog)
    lists = Lists(catalog, None, None, given.calibration_enroll, given.calibration_trials)
    experiment = Experiment(recipe, catalog, lists, scoring=False, leaks=given.leaks)
    return run_and_report(experiment, title_of(given.recipe, given.catalog), store, given)
