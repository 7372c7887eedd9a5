"""The commands that compute: training and scoring on a cluster."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from supervox.api.locating import Settings, Urls, calibrating, own_store, require_system, with_borrowed
from supervox.api.workplace import Options, workplace
from supervox.corpus.audio import synthetic
from supervox.corpus.catalog import read_catalog
from supervox.corpus.lists.leaks import LeakPolicy
from supervox.corpus.lists.protocol import Lists
from supervox.errors import SupervoxError
from supervox.pipeline.plan import Plan
from supervox.recipes.loading import load_recipe, load_sweep
from supervox.report.run_files import claim_folder
from supervox.storage.files import Location, Url
from supervox.store.store import Store

if TYPE_CHECKING:
    import xarray as xr

DEMO_SETTINGS = {"ubm.components": 32, "nap.rank": 8, "part_minutes": 5}


def run(
    recipe: Url,
    catalog: Url,
    *,
    store: Url,
    out: Url,
    enroll: Url | None = None,
    trials: Url | None = None,
    settings: Settings = None,
    calibration_enroll: Url | None = None,
    calibration_trials: Url | None = None,
    leaks: LeakPolicy = "refuse",
    read_through: Urls = (),
    **options: Unpack[Options],
) -> "xr.Dataset":
    """Train a system on the catalog's background, then score its trials.

    Args:
        recipe: A built-in name, or a TOML file.
        catalog: A folder or URL that holds sessions.csv or catalog.toml.
        store: Where artifacts are kept. What is already there is not computed again.
        out: The folder for scores, metrics, the report and the list of artifacts.
        enroll: An enrolment list to use instead of the catalog's.
        trials: A trial list to use instead of the catalog's.
        settings: Changes to the recipe, such as `{"ubm.components": 32}`.
        calibration_enroll: The enrolment list for `calibration_trials`, if it is not `enroll`.
        calibration_trials: Labelled trials to calibrate on, instead of background speakers.
        leaks: What to do if evaluated speakers also train the system: "refuse", "drop" them from the
            background, or "allow" it.
        read_through: Other stores, whose results are used before anything is computed. They are never written.
        skip_bad: Go on without unusable sessions, and list them and their trials in `out`.
        workers: The number of local worker processes; by default, one per core.
        cluster: A scheduler's address, or a TOML file that describes a cluster.
        client: A Dask client to use instead of local workers.
        device: "cuda" runs the heavy arithmetic on one GPU for each worker.
        progress: Show each stage's progress on standard error.

    Returns:
        The scores as in scores.zarr. Attributes hold `calibrated`, the `metrics` if the trials are
        labelled, the `artifacts`, and the numbers of `skipped_sessions` and `skipped_trials`.

    Raises:
        SupervoxError: For any fault in the input, with a message that names it.
    """
    loaded, corpus = load_recipe(recipe, calibrating(settings, calibration_trials)), read_catalog(catalog)
    resolved, stores = with_borrowed(loaded, own_store(store, read_through))
    plan = Plan(
        resolved,
        corpus,
        Lists(corpus, enroll, trials, calibration_enroll, calibration_trials),
        scoring=True,
        leaks=leaks,
    )
    return carry_out(plan, title_of(recipe, catalog), stores, out, options)


def train(
    recipe: Url,
    catalog: Url,
    *,
    store: Url,
    out: Url,
    settings: Settings = None,
    calibration_enroll: Url | None = None,
    calibration_trials: Url | None = None,
    leaks: LeakPolicy = "refuse",
    read_through: Urls = (),
    **options: Unpack[Options],
) -> "xr.Dataset":
    """Train a system, as `run` does. Pass `out` to `score` to use it.

    Returns the sessions and speakers that it was trained on, with its `artifacts` in the attributes.
    """
    loaded, corpus = load_recipe(recipe, calibrating(settings, calibration_trials)), read_catalog(catalog)
    resolved, stores = with_borrowed(loaded, own_store(store, read_through))
    plan = Plan(
        resolved, corpus, Lists(corpus, None, None, calibration_enroll, calibration_trials), scoring=False, leaks=leaks
    )
    return carry_out(plan, title_of(recipe, catalog), stores, out, options)


def score(
    system: Url,
    catalog: Url,
    *,
    store: Url,
    out: Url,
    enroll: Url | None = None,
    trials: Url | None = None,
    leaks: LeakPolicy = "refuse",
    read_through: Urls = (),
    **options: Unpack[Options],
) -> "xr.Dataset":
    """Score trials, as `run` does, with a trained system: a published one, or an earlier output folder."""
    (trained, stores), corpus = require_system(system, own_store(store, read_through)), read_catalog(catalog)
    plan = Plan(trained, corpus, Lists(corpus, enroll, trials), scoring=True, leaks=leaks)
    return carry_out(plan, title_of(system, catalog), stores, out, options)


def sweep(
    recipe: Url,
    catalog: Url,
    *,
    store: Url,
    out: Url,
    vary: Mapping[str, Sequence[Any]] | None = None,
    enroll: Url | None = None,
    trials: Url | None = None,
    settings: Settings = None,
    leaks: LeakPolicy = "refuse",
    read_through: Urls = (),
    **options: Unpack[Options],
) -> pl.DataFrame:
    """Run a recipe's variants on shared artifacts, each into a folder within `out`, and tabulate them.

    `vary` multiplies the variants by values of settings, such as `{"nap.rank": [0, 32, 64]}`.
    The other arguments are those of `run`.
    """
    from supervox.report.folder import OutputFolder
    from supervox.report.results import evaluate_run

    recipes, corpus, folder = load_sweep(recipe, settings, vary), read_catalog(catalog), OutputFolder(claim_folder(out))
    lists = Lists(corpus, enroll, trials)
    if (key := lists.trials) is None or "label" not in key.columns or key["label"].n_unique() < 2:
        raise SupervoxError("A sweep compares error rates, so it needs a trial list with both labels")
    names = {
        name: f"{number:02}-" + re.sub(r"[^\w.]+", "-", name.lower())[:60].strip("-")
        for number, name in enumerate(recipes, 1)
    }
    folders = {name: OutputFolder(claim_folder(folder.path / names[name])) for name in recipes}
    stores, plans, evaluations = own_store(store, read_through), {}, {}
    for name, each in recipes.items():
        resolved, stores = with_borrowed(each, stores)
        plans[name] = Plan(resolved, corpus, lists, scoring=True, leaks=leaks)
    with workplace(stores, **options) as place:
        for name, plan in plans.items():
            try:
                outcome = plan.carry_out(place)
            except SupervoxError as error:
                error.args = (f"Variant {name}: {error}",)
                raise
            folders[name].write_run(name, outcome, evaluation := evaluate_run(outcome))
            if evaluation is None:
                raise SupervoxError(f"Without the skipped sessions, variant {name} has trials of only one label")
            evaluations[name] = evaluation
    return folder.write_sweep(title_of(recipe, catalog), evaluations, names)


def demo(out: Url = "supervox-demo", **options: Unpack[Options]) -> "xr.Dataset":
    """Generate synthetic voices in `out`, and run a small `i3a-2008` on them."""
    folder = claim_folder(out)
    synthetic.write_corpus(catalog := folder / "synthetic-corpus")
    return run("i3a-2008", catalog, store=folder / "store", out=folder, settings=DEMO_SETTINGS, **options)


def title_of(source: Url, catalog: Url) -> str:
    return " on ".join(Path(str(Location.of(each))).name for each in (source, catalog))


def carry_out(plan: Plan, title: str, store: Store, out: Url, options: Options) -> "xr.Dataset":
    folder = claim_folder(out)
    with workplace(store, ["supervox.report.folder"], **options) as place:
        outcome = plan.carry_out(place)
        from supervox.report.folder import OutputFolder
        from supervox.report.results import evaluate_run

        evaluation = evaluate_run(outcome)
    return OutputFolder(folder).write_run(title, outcome, evaluation)
