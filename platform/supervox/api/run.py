"""`run`: training a system, and scoring trials with it."""

from supervox.api.arguments import RunArguments, takes
from supervox.api.engine import Dataset, run_and_report, title_of
from supervox.api.sources import own_store, read_lists, recipe_to_train
from supervox.training.experiment import Experiment


@takes(RunArguments)
def run(given: RunArguments) -> Dataset:
    """Train a system on the catalog's background, then score its trials.

    Returns:
        The scores as in scores.zarr. Attributes hold `calibrated`, the `metrics` if the trials are
        labelled, the `artifacts`, and the numbers of `skipped_sessions` and `skipped_trials`.

    Raises:
        SupervoxError: For any fault in the input, with a message that names it.
    """
    recipe, store = recipe_to_train(given.recipe, own_store(given), given)
    experiment = Experiment(recipe, *read_lists(given), scoring=True, leaks=given.leaks)
    return run_and_report(experiment, title_of(given.recipe, given.catalog), store, given)
