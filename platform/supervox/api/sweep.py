"""`sweep`: running a recipe's variants, and comparing them."""

import re
from dataclasses import replace

import polars as pl

from supervox.api.arguments import SweepArguments, takes
from supervox.api.engine import dask_engine, title_of
from supervox.api.sources import own_store, read_lists, with_borrowed
from supervox.errors import SupervoxError
from supervox.recipes import load_sweep
from supervox.report.folder import OutputFolder
from supervox.report.results import evaluate_run
from supervox.report.run_files import claim_folder
from supervox.training.experiment import Experiment


@takes(SweepArguments)
def sweep(given: SweepArguments) -> pl.DataFrame:
    """Run a recipe's variants on shared artifacts, each into a folder within `out`, and tabulate them."""
    recipes = load_sweep(given.recipe, given.settings, given.vary)
    catalog, lists = read_lists(given)
    folder = OutputFolder(claim_folder(given.out))
    if (key := lists.trials) is None or "label" not in key.columns or key["label"].n_unique() < 2:
        raise SupervoxError("A sweep compares error rates, so it needs a trial list with both labels")
    names = {
        name: f"{number:02}-" + re.sub(r"[^\w.]+", "-", name.lower())[:60].strip("-")
        for number, name in enumerate(recipes, 1)
    }
    folders = {name: OutputFolder(claim_folder(folder.path / names[name])) for name in recipes}
    store = own_store(given)
    experiments, evaluations = {}, {}
    for name, variant in recipes.items():
        recipe, store = with_borrowed(variant, store)
        experiments[name] = Experiment(recipe, catalog, lists, scoring=True, leaks=given.leaks)
    with dask_engine(store, given) as on:
        for name, experiment in experiments.items():
            try:
                outcome = experiment.run(replace(on, named={}, bars=[]), skip_bad=given.skip_bad)
            except SupervoxError as error:
                error.args = (f"Variant {name}: {error}",)
                raise
            evaluation = evaluate_run(outcome)
            folders[name].write_run(name, outcome, evaluation)
            if evaluation is None:
                raise SupervoxError(f"Without the skipped sessions, variant {name} has trials of only one label")
            evaluations[name] = evaluation
    return folder.write_sweep(title_of(given.recipe, given.catalog), evaluations, names)
