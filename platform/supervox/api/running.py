"""What `import supervox` offers. Each command is one function here."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from supervox.arrays import Array
from supervox.cluster.pool import Pool
from supervox.corpus import synthetic
from supervox.corpus.audio import decode
from supervox.corpus.catalog import read_catalog
from supervox.corpus.documents import read_bytes
from supervox.corpus.files import Location
from supervox.corpus.protocol import Lists
from supervox.errors import AudioError, SupervoxError
from supervox.pipeline import commands
from supervox.pipeline.commands import Outcome, Workplace
from supervox.pipeline.trained import open_system
from supervox.recipes.loading import load_recipe
from supervox.report.folder import OutputFolder, system_url
from supervox.report.progress import show_progress
from supervox.report.results import error_rates, scores_dataset
from supervox.store.dataset import open_dataset
from supervox.store.store import Store, locate

if TYPE_CHECKING:
    from distributed import Client

type Url = str | os.PathLike[str]

DEMO_SETTINGS = {"ubm.components": 32, "nap.rank": 8, "part_minutes": 5}


def run(
    recipe: Url,
    catalog: Url,
    *,
    store: Url,
    out: Url,
    enroll: Url | None = None,
    trials: Url | None = None,
    settings: Mapping[str, Any] | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
    client: "Client | None" = None,
    progress: bool = False,
) -> xr.Dataset:
    """Train a system on the catalog's background, then score its trials.

    Args:
        recipe: A built-in name, or a TOML file.
        catalog: A folder or URL that holds sessions.csv or catalog.toml.
        store: Where artifacts are kept. What is already there is not computed again.
        out: The folder for scores, metrics and the list of artifacts.
        enroll: An enrolment list to use instead of the catalog's.
        trials: A trial list to use instead of the catalog's.
        settings: Changes to the recipe, such as `{"ubm.components": 32}`.
        skip_bad: Go on without unusable sessions, and list them and their trials in `out`.
        workers: The number of local worker processes; by default, one per core.
        client: A Dask client to use instead of local workers.
        progress: Show each stage's progress on standard error.

    Returns:
        The scores as in scores.zarr. Attributes hold the `metrics`, if the trials are labelled,
        the `artifacts`, and the numbers of `skipped_sessions` and `skipped_trials`.

    Raises:
        SupervoxError: For any fault in the input, with a message that names it.
    """
    resolved, corpus = load_recipe(recipe, settings), read_catalog(catalog)
    command = partial(commands.run, recipe=resolved, catalog=corpus, lists=Lists(corpus, enroll, trials))
    return _carry_out(command, Store(Location.of(store)), out, Pool(client, workers, _STAGES), skip_bad, progress)


def train(
    recipe: Url,
    catalog: Url,
    *,
    store: Url,
    out: Url,
    settings: Mapping[str, Any] | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
    client: "Client | None" = None,
    progress: bool = False,
) -> xr.Dataset:
    """Train a system, as `run` does. Pass `out` to `score` to use it.

    Returns the sessions and speakers that it was trained on, with its `artifacts` in the attributes.
    """
    command = partial(commands.train, recipe=load_recipe(recipe, settings), catalog=read_catalog(catalog))
    return _carry_out(command, Store(Location.of(store)), out, Pool(client, workers, _STAGES), skip_bad, progress)


def score(
    system: Url,
    catalog: Url,
    *,
    store: Url,
    out: Url,
    enroll: Url | None = None,
    trials: Url | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
    client: "Client | None" = None,
    progress: bool = False,
) -> xr.Dataset:
    """Score trials, as `run` does, with a trained system: an earlier output folder, or the system's URL."""
    if (found := locate(system_url(Path(system).expanduser()) or system)) is None:
        raise SupervoxError(
            f"{Location.of(system)} is not a trained system. Name the output folder of `train` or `run`"
        )
    home, digest = found
    both, corpus = Store(Location.of(store), (home,)), read_catalog(catalog)
    command = partial(
        commands.score, system=open_system(both, digest), catalog=corpus, lists=Lists(corpus, enroll, trials)
    )
    return _carry_out(command, both, out, Pool(client, workers, _STAGES), skip_bad, progress)


def demo(
    out: Url = "supervox-demo", *, workers: int | None = None, client: "Client | None" = None, progress: bool = False
) -> xr.Dataset:
    """Generate synthetic voices in `out`, and run a small `i3a-2008` on them."""
    folder = OutputFolder(out).path
    corpus = folder / "synthetic-corpus"
    synthetic.write_corpus(corpus)
    return run(
        "i3a-2008",
        corpus,
        store=folder / "store",
        out=folder,
        settings=DEMO_SETTINGS,
        workers=workers,
        client=client,
        progress=progress,
    )


def open(url: Url) -> xr.Dataset:
    """Any artifact named in artifacts.json, its parts joined, as one lazy Dataset."""
    if (found := locate(url)) is None:
        raise SupervoxError(f"{Location.of(url)} is not an artifact. Take a URL from a run's artifacts.json")
    home, digest = found
    return open_dataset(Store(home), digest)


def read_audio(url: Url, side: str | None = None) -> tuple[Array, int]:
    """A file's samples, as float32 at full scale 1, and its rate. `side` is "a" or "b"."""
    location = Location.of(url)
    try:
        recording = decode(read_bytes(location))
        return recording.cut(side and side.lower()), recording.rate
    except AudioError as error:
        raise AudioError(f"{location}: {error}") from None


_STAGES = ("supervox.stages.features", "supervox.stages.ubm")  # for workers to import while the scheduler starts


def _carry_out(
    command: Callable[[Workplace], Outcome], store: Store, out: Url, pool: Pool, skip_bad: bool, progress: bool
) -> xr.Dataset:
    folder = OutputFolder(out)
    with show_progress(wanted=progress) as listener:
        outcome = command(Workplace(store, pool, listener, skip_bad))
    urls = {name: str(store.header(digest).location) for name, digest in sorted(outcome.artifacts.items())}
    if outcome.scores is None:
        folder.write(outcome, urls, None, None)
        result = open_dataset(store, outcome.system.digest)
    else:
        result, metrics = scores_dataset(store, outcome.scores), error_rates(outcome.scores)
        folder.write(outcome, urls, result, metrics)
        result.attrs.update(skipped_trials=len(outcome.skipped_trials), **({"metrics": metrics} if metrics else {}))
    return result.assign_attrs(artifacts=urls, skipped_sessions=len(outcome.skipped_sessions))
