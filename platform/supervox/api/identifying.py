"""Saying who speaks, or that it is nobody known."""

from typing import TYPE_CHECKING, Unpack

from supervox.api.locating import Settings, Urls, own_store, recipe_or_system
from supervox.api.running import carry_out, title_of
from supervox.api.workplace import Options
from supervox.corpus.catalog import read_catalog
from supervox.corpus.lists.leaks import LeakPolicy
from supervox.corpus.lists.probes import ProbeLists
from supervox.pipeline.acceptance import Policy
from supervox.pipeline.plan import Plan
from supervox.storage.files import Url

if TYPE_CHECKING:
    import xarray as xr


def identify(
    source: Url,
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
    read_through: Urls = (),
    **options: Unpack[Options],
) -> "xr.Dataset":
    """Enrol a gallery, and name the speaker of each probe or reject it.

    Args:
        source: A recipe, which is trained as in `run`, or a trained system as in `score`.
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
    policy = Policy(false_alarm_rate, threshold, candidates)
    system, stores = recipe_or_system(
        source, own_store(store, read_through), settings, calibration_enroll, calibration_trials
    )
    corpus = read_catalog(catalog)
    lists = ProbeLists(corpus, enroll, probes, calibration_enroll, calibration_trials)
    plan = Plan(system, corpus, lists, scoring=True, leaks=leaks, policy=policy)
    return carry_out(plan, title_of(source, catalog), stores, out, options)
