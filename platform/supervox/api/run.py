"""`run`: training a system, and scoring trials with it."""

from typing import TYPE_CHECKING

from supervox.api.arguments import RunArguments, takes
from supervox.api.engine import run_and_report, title_of
from supervox.api.sources import own_store, recipe_to_train
from supervox.corpus import Lists, read_catalog
from supervox.training.experiment import Experiment

if TYPE_CHECKING:
    import xarray as xr


@takes(RunArguments)
def run(given: RunArguments) -> "xr.Dataset":
    """Train a system on the catalog's background, then score its trials.

    Returns:
        The scores as in scores.zarr. Attributes hold `calibrated`, the `metrics` if the trials are
        labelled, the `artifacts`, and the numbers of `skipped_sessions` and `skipped_trials`.

    Raises:
        SupervoxError: For any fault in the input, with a message that names it.
    """
    recipe, store = recipe_to_train(given.recipe, own_store(given), given)
    catalog = read_catalog(given.catalog)
    lists = Lists(catalog, given.enroll, given.trials, given.calibration_enroll, given.calibration_trials)
    experiment = Experiment(recipe, catalog, lists, scoring=True, leaks=given.leaks)
    return run_and_report(experiment, title_of(given.recipe, given.catalog), store, given)
