"""Saying what a run would do."""

import uuid
from dataclasses import asdict

import fsspec
import polars as pl

from supervox.api.locating import Settings, Urls, own_store, recipe_or_system
from supervox.cluster.pool import Pool
from supervox.corpus.catalog import read_catalog
from supervox.corpus.lists.leaks import LeakPolicy
from supervox.corpus.lists.protocol import Lists
from supervox.pipeline.plan import Plan
from supervox.pipeline.rehearsal import Rehearsal
from supervox.storage.files import Location, Url
from supervox.store.lease import Lease
from supervox.store.store import Store


def plan(
    recipe: Url,
    catalog: Url,
    *,
    store: Url,
    enroll: Url | None = None,
    trials: Url | None = None,
    settings: Settings = None,
    calibration_enroll: Url | None = None,
    calibration_trials: Url | None = None,
    leaks: LeakPolicy = "refuse",
    read_through: Urls = (),
    skip_bad: bool = False,
) -> pl.DataFrame:
    """What `run` would do with a recipe, `score` with a trained system, or `train` with no enrolment list.

    Nothing is computed or written. The arguments are those of `run`.

    Returns:
        A row for each `stage`: its `results` and how many are `stored`; and for the others, estimates of
        the `tasks`, the `bytes` and `files` that they store, a worker's `memory` in bytes, and `core_hours`.
    """
    source, real = recipe_or_system(
        recipe, own_store(store, read_through), settings, calibration_enroll, calibration_trials
    )
    corpus = read_catalog(catalog)
    lists = Lists(corpus, enroll, trials, calibration_enroll, calibration_trials)
    checked = Plan(source, corpus, lists, scoring=lists.enrolment is not None or trials is not None, leaks=leaks)
    scratch = Store(Location(f"memory://supervox-plan-{uuid.uuid4().hex}"), real.others, (real.location, *real.sources))
    try:
        with Pool() as pool, Lease(scratch) as lease:
            checked.follow(rehearsal := Rehearsal(scratch, pool, lease, lambda _: None), skip_bad=skip_bad)
    finally:
        fsspec.filesystem("memory").rm(scratch.location.url, recursive=True)
    steps = pl.DataFrame({"stage": title, **asdict(step)} for title, step in rehearsal.notes.steps.items())
    return steps.with_columns(core_hours=pl.col("seconds") / 3600).drop("seconds")
