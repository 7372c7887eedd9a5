"""`train`: training a system, to score with later."""

from supervox.api.arguments import TrainArguments, takes
from supervox.api.engine import Dataset, run_and_report, title_of
from supervox.api.sources import own_store, read_lists, recipe_to_train
from supervox.training.experiment import Experiment


@takes(TrainArguments)
def train(given: TrainArguments) -> Dataset:
    """Train a system on the catalog's background. Pass `out` to `score` to use it.

    Returns:
        The sessions and speakers that it was trained on, with its `artifacts` in the attributes.
    """
    recipe, store = recipe_to_train(given.recipe, own_store(given), given)
    experiment = Experiment(recipe, *read_lists(given), scoring=False, leaks=given.leaks)
    return run_and_report(experiment, title_of(given.recipe, given.catalog), store, given)
