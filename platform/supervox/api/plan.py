"""`plan`: saying what a run would do."""

from dataclasses import asdict

import polars as pl

from supervox.api.arguments import PlanArguments, takes
from supervox.api.sources import own_store, read_lists, recipe_or_system
from supervox.training.experiment import Experiment


@takes(PlanArguments)
def plan(given: PlanArguments) -> pl.DataFrame:
    """Say what `run` would do with a recipe, `score` with a trained system, or `train` with no enrolment list.

    Nothing is computed or written.

    Returns:
        A row for each `stage`: its `results` and how many are `stored`; and for the others, estimates of
        the `tasks`, the `bytes` and `files` that they store, a worker's `memory` in bytes, and `core_hours`.
    """
    source, store = recipe_or_system(given.recipe, own_store(given), given)
    catalog, lists = read_lists(given)
    scoring = lists.enrolment is not None or given.trials is not None
    stages = Experiment(source, catalog, lists, scoring=scoring, leaks=given.leaks).dry_run(
        store, skip_bad=given.skip_bad
    )
    return pl.DataFrame({"stage": title, **asdict(stage)} for title, stage in stages.items())
