"""`identify`: saying who speaks, or that it is nobody known."""

from supervox.api.arguments import IdentifyArguments, takes
from supervox.api.engine import Dataset, run_and_report, title_of
from supervox.api.sources import own_store, recipe_or_system
from supervox.corpus import ProbeLists, read_catalog
from supervox.system import Policy
from supervox.training.experiment import Experiment


@takes(IdentifyArguments)
def identify(given: IdentifyArguments) -> Dataset:
    """Enrol a gallery, and name the speaker of each probe or reject it. A recipe is trained first, as in `run`.

    Returns:
        Per `session`: the best `model`, a `score` that is higher when the speaker is more surely
        enrolled, and whether it is `accepted`; and by `rank`, each `candidate` and its `candidate_score`.
        Attributes hold the `threshold`, the `metrics` if the catalog names speakers, and the `artifacts`.
    """
    policy = Policy(given.false_alarm_rate, given.threshold, given.candidates)
    source, store = recipe_or_system(given.source, own_store(given), given)
    catalog = read_catalog(given.catalog)
    lists = ProbeLists(catalog, given.enroll, given.probes, given.calibration_enroll, given.calibration_trials)
    experiment = Experiment(source, catalog, lists, scoring=True, leaks=given.leaks, policy=policy)
    return run_and_report(experiment, title_of(given.source, given.catalog), store, given)
