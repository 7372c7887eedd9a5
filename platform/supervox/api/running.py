"""The commands that compute: training and scoring on a cluster."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import polars as pl
import xarray as xr

from supervox.api.workplace import Options, Url, workplace
from supervox.corpus import synthetic
from supervox.corpus.catalog import read_catalog
from supervox.corpus.files import Location
from supervox.corpus.leaks import LeakPolicy
from supervox.corpus.protocol import Lists
from supervox.errors import SupervoxError
from supervox.pipeline.plan import Plan
from supervox.pipeline.trained import Trained, open_system
from supervox.recipes.loading import built_in, load_recipe, load_sweep
from supervox.recipes.recipe import Recipe
from supervox.report.folder import OutputFolder, system_url
from supervox.report.results import evaluate_run
from supervox.store.store import Store, locate

type Settings = Mapping[str, Any] | None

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
    **options: Unpack[Options],
) -> xr.Dataset:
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
        skip_bad: Go on without unusable sessions, and list them and their trials in `out`.
        workers: The number of local worker processes; by default, one per core.
        cluster: A scheduler's address, or a TOML file that describes a cluster.
        client: A Dask client to use instead of local workers.
        progress: Show each stage's progress on standard error.

    Returns:
        The scores as in scores.zarr. Attributes hold `calibrated`, the `metrics` if the trials are
        labelled, the `artifacts`, and the numbers of `skipped_sessions` and `skipped_trials`.

    Raises:
        SupervoxError: For any fault in the input, with a message that names it.
    """
    resolved, corpus = load_recipe(recipe, _calibrating(settings, calibration_trials)), read_catalog(catalog)
    plan = Plan(
        resolved,
        corpus,
        Lists(corpus, enroll, trials, calibration_enroll, calibration_trials),
        scoring=True,
        leaks=leaks,
    )
    return carry_out(plan, title_of(recipe, catalog), Store(Location.of(store)), out, options)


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
    **options: Unpack[Options],
) -> xr.Dataset:
    """Train a system, as `run` does. Pass `out` to `score` to use it.

    Returns the sessions and speakers that it was trained on, with its `artifacts` in the attributes.
    """
    resolved, corpus = load_recipe(recipe, _calibrating(settings, calibration_trials)), read_catalog(catalog)
    plan = Plan(
        resolved, corpus, Lists(corpus, None, None, calibration_enroll, calibration_trials), scoring=False, leaks=leaks
    )
    return carry_out(plan, title_of(recipe, catalog), Store(Location.of(store)), out, options)


def score(
    system: Url,
    catalog: Url,
    *,
    store: Url,
    out: Url,
    enroll: Url | None = None,
    trials: Url | None = None,
    leaks: LeakPolicy = "refuse",
    **options: Unpack[Options],
) -> xr.Dataset:
    """Score trials, as `run` does, with a trained system: an earlier output folder, or the system's URL."""
    if (found := find_system(system, store)) is None:
        raise SupervoxError(
            f"{Location.of(system)} is not a trained system. Name the output folder of `train` or `run`"
        )
    (trained, both), corpus = found, read_catalog(catalog)
    plan = Plan(trained, corpus, Lists(corpus, enroll, trials), scoring=True, leaks=leaks)
    return carry_out(plan, title_of(system, catalog), both, out, options)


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
    **options: Unpack[Options],
) -> pl.DataFrame:
    """Run a recipe's variants on shared artifacts, each into a folder within `out`, and tabulate them.

    `vary` multiplies the variants by values of settings, such as `{"nap.rank": [0, 32, 64]}`.
    The other arguments are those of `run`.
    """
    recipes, corpus, folder = load_sweep(recipe, settings, vary), read_catalog(catalog), OutputFolder(out)
    lists = Lists(corpus, enroll, trials)
    if (key := lists.trials) is None or "label" not in key.columns or key["label"].n_unique() < 2:
        raise SupervoxError("A sweep compares error rates, so it needs a trial list with both labels")
    names = {
        name: f"{number:02}-" + re.sub(r"[^\w.]+", "-", name.lower())[:60].strip("-")
        for number, name in enumerate(recipes, 1)
    }
    folders = {name: OutputFolder(folder.path / names[name]) for name in recipes}
    plans, evaluations = (
        {name: Plan(each, corpus, lists, scoring=True, leaks=leaks) for name, each in recipes.items()},
        {},
    )
    with workplace(Store(Location.of(store)), **options) as place:
        for name, plan in plans.items():
            folders[name].write_run(name, outcome := plan.carry_out(place), evaluation := evaluate_run(outcome))
            if evaluation is None:
                raise SupervoxError(f"Without the skipped sessions, variant {name} has trials of only one label")
            evaluations[name] = evaluation
    return folder.write_sweep(title_of(recipe, catalog), evaluations, names)


def demo(out: Url = "supervox-demo", **options: Unpack[Options]) -> xr.Dataset:
    """Generate synthetic voices in `out`, and run a small `i3a-2008` on them."""
    folder = OutputFolder(out).path
    synthetic.write_corpus(catalog := folder / "synthetic-corpus")
    return run("i3a-2008", catalog, store=folder / "store", out=folder, settings=DEMO_SETTINGS, **options)


def find_system(system: Url, store: Url) -> tuple[Trained, Store] | None:
    """A trained system, and the store that reads through to its own."""
    if (found := locate(system_url(Path(system).expanduser()) or system)) is None:
        return None
    both = Store(Location.of(store), (found[0],))
    return open_system(both, found[1]), both


def recipe_or_system(
    source: Url, store: Url, settings: Settings, calibration_enroll: Url | None, calibration_trials: Url | None
) -> tuple[Recipe | Trained, Store]:
    """A built-in recipe's name wins over a folder's."""
    if str(source).lower() not in built_in():
        if found := find_system(source, store):
            if settings or calibration_trials or calibration_enroll:
                raise SupervoxError(
                    f"{Location.of(source)} is trained already, so it takes no settings or calibration lists"
                )
            return found
        if Path(source).expanduser().is_dir():
            raise SupervoxError(f"{source} is neither a recipe nor the output folder of a run")
    return load_recipe(source, _calibrating(settings, calibration_trials)), Store(Location.of(store))


def _calibrating(settings: Settings, calibration_trials: Url | None) -> Settings:
    return settings if calibration_trials is None else {**(settings or {}), "calibration.enabled": True}


def title_of(source: Url, catalog: Url) -> str:
    return " on ".join(Path(str(Location.of(each))).name for each in (source, catalog))


def carry_out(plan: Plan, title: str, store: Store, out: Url, options: Options) -> xr.Dataset:
    folder = OutputFolder(out)
    with workplace(store, **options) as place:
        evaluation = evaluate_run(outcome := plan.carry_out(place))
    return folder.write_run(title, outcome, evaluation)
