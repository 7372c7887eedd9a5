"""`score`: scoring trials with a trained system."""

from supervox.api.arguments import ScoreArguments, takes
from supervox.api.engine import Dataset, run_and_report, title_of
from supervox.api.sources import own_store, read_lists, require_system
from supervox.training.experiment import Experiment


@takes(ScoreArguments)
def score(given: ScoreArguments) -> Dataset:
    """Enrol models and score trials with a trained system, and return the scores as `run` does."""
    system = require_system(given.system, own_store(given))
    experiment = Experiment(system, *read_lists(given), scoring=True, leaks=given.leaks)
    return run_and_report(experiment, title_of(given.system, given.catalog), system.store, given)
