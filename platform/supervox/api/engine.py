"""Starting the Dask engine that a command's options ask for, and running an experiment on it."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from supervox.api.arguments import JobOptions, Workers
from supervox.cluster.pool import Pool
from supervox.engine.dask import DaskEngine
from supervox.report.progress import show_progress
from supervox.report.run_files import claim_folder
from supervox.storage import Location, Url
from supervox.store import Store
from supervox.store.lease import Lease
from supervox.store.package import POINTER
from supervox.training.experiment import Experiment

if TYPE_CHECKING:
    import xarray as xr

type Dataset = xr.Dataset  # xarray is imported only while the workers start

_PRELOAD = ("supervox.extractors.cepstra", "supervox.extractors.ubm")  # workers import them as the scheduler starts


@contextmanager
def dask_engine(store: Store, options: Workers, meanwhile: Sequence[str] = ()) -> Iterator[DaskEngine]:
    """A cluster starts only when a task needs one. This process imports the modules of `meanwhile` as it does."""

    def say(text: str) -> None:
        if options.progress:
            print(text, file=sys.stderr, flush=True)

    pool = Pool(
        options.client,
        options.workers,
        _PRELOAD,
        cluster=options.cluster,
        device=options.device,
        say=say,
        meanwhile=meanwhile,
    )
    with show_progress(wanted=options.progress) as listener, pool:
        # The run's lease is new, so it tells the store from a node's own folder of the same name.
        pool.require_file(f"the store {store.location}", store.location / f"leases/{store.visit}.json")
        pool.require(
            other / name for other in store.places[1:] for name in ("artifacts", POINTER) if (other / name).exists()
        )
        with _collecting_rarely(), Lease(store) as lease:
            yield DaskEngine(store=store, pool=pool, lease=lease, progress=listener)


def run_and_report(experiment: Experiment, title: str, store: Store, options: JobOptions) -> Dataset:
    folder = claim_folder(options.out)
    with dask_engine(store, options, ["supervox.report.folder"]) as on:
        outcome = experiment.run(on, skip_bad=options.skip_bad)
        from supervox.report.folder import OutputFolder
        from supervox.report.results import evaluate_run

        evaluation = evaluate_run(outcome)
    return OutputFolder(folder).write_run(title, outcome, evaluation)


def title_of(source: Url, catalog: Url) -> str:
    return " on ".join(Path(str(Location.of(url))).name for url in (source, catalog))


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """A large run holds millions of objects, and each search of them for cycles stops the scheduler too."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], 100_000))
    try:
        yield
    finally:
        gc.set_threshold(*before)
