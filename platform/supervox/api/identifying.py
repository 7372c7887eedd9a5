"""Saying who speaks, or that it is nobody known."""

from pathlib import Path
from typing import Unpack

import xarray as xr

from supervox.api.running import Settings, calibrating, carry_out, find_system, title_of
from supervox.api.workplace import Options, Url
from supervox.corpus.catalog import read_catalog
from supervox.corpus.files import Location
from supervox.corpus.leaks import LeakPolicy
from supervox.corpus.probes import ProbeLists
from supervox.errors import SupervoxError
from supervox.pipeline.identify import Policy
from supervox.pipeline.plan import Plan
from supervox.pipeline.trained import Trained
from supervox.recipes.loading import built_in, load_recipe
from supervox.recipes.recipe import Recipe
from supervox.store.store import Store


def identify(
    recipe_or_system: Url,
    catalog: Url,
    *,
    store: Url,
    out: Url,
    enroll: Url | None = None,
    probes: Url | None = None,
    false_alarm_rate: float | None = None,
    threshold: float | None = None,
    candidates: int = 10,
    settings: Settings = None,
    calibration_enroll: Url | None = None,
    calibration_trials: Url | None = None,
    leaks: LeakPolicy = "refuse",
    **options: Unpack[Options],
) -> xr.Dataset:
    """Enrol a gallery, and name the speaker of each probe or reject it.

    Args:
        recipe_or_system: A recipe, which is trained as in `run`, or a trained system as in `score`.
        enroll: The gallery, instead of the catalog's enrolment list.
        probes: A table with a `session` column, instead of the catalog's probes.csv.
        false_alarm_rate: The share of strangers' probes to accept; by default 0.05. Background speakers
            set the threshold for it.
        threshold: Accept the probes that score higher than this, instead.
        candidates: How many of the likeliest speakers to list for each probe.

    The other arguments are those of `run`.

    Returns:
        Per `session`: the best `model`, a `score` that is higher when the speaker is more surely
        enrolled, and whether it is `accepted`; and by `rank`, each `candidate` and its `candidate_score`.
        Attributes hold the `threshold`, the `metrics` if the catalog names speakers, and the `artifacts`.
    """
    policy, source = Policy(false_alarm_rate, threshold, candidates), str(recipe_or_system)
    stores: Store = Store(Location.of(store))
    system: Recipe | Trained
    if source.lower() in built_in() or (found := find_system(source, store)) is None:
        if source.lower() not in built_in() and Path(source).expanduser().is_dir():
            raise SupervoxError(f"{source} is neither a recipe nor the output folder of a run")
        system = load_recipe(source, calibrating(settings, calibration_trials))
    elif settings or calibration_trials or calibration_enroll:
        raise SupervoxError(f"{source} is trained already, so it takes no settings or calibration lists")
    else:
        system, stores = found
    corpus = read_catalog(catalog)
    lists = ProbeLists(corpus, enroll, probes, calibration_enroll, calibration_trials)
    plan = Plan(system, corpus, lists, scoring=True, leaks=leaks, policy=policy)
    return carry_out(plan, title_of(source, catalog), stores, out, options)
