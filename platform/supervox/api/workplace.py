"""The options that every computing command shares: where it runs, and what it shows."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypedDict

from supervox.cluster.pool import Pool
from supervox.devices import DeviceName
from supervox.pipeline.plan import Workplace
from supervox.report.progress import show_progress
from supervox.storage.files import Url
from supervox.store.package import POINTER
from supervox.store.store import Store

if TYPE_CHECKING:
    from distributed import Client

_STAGES = ("supervox.stages.features", "supervox.stages.ubm")  # for workers to import while the scheduler starts


class Options(TypedDict, total=False):
    skip_bad: bool
    workers: int | None
    cluster: Url | None
    client: "Client | None"
    device: DeviceName
    progress: bool


@contextmanager
def workplace(
    store: Store,
    meanwhile: Sequence[str] = (),
    /,
    *,
    skip_bad: bool = False,
    workers: int | None = None,
    cluster: Url | None = None,
    client: "Client | None" = None,
    device: DeviceName = "cpu",
    progress: bool = False,
) -> Iterator[Workplace]:
    def say(text: str) -> None:
        if progress:
            print(text, file=sys.stderr, flush=True)

    with (
        show_progress(wanted=progress) as listener,
        Pool(client, workers, _STAGES, cluster=cluster, device=device, say=say, meanwhile=meanwhile) as pool,
    ):
        # The run's lease is new, so it tells the store from a node's own folder of the same name.
        pool.require_file(f"the store {store.location}", store.location / f"leases/{store.visit}.json")
        pool.require(
            other / name for other in store.places[1:] for name in ("artifacts", POINTER) if (other / name).exists()
        )
        with _collecting_rarely():
            yield Workplace(store, pool, listener, skip_bad)


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """A large run holds millions of objects, and each search of them for cycles stops the scheduler too."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], 100_000))
    try:
        yield
    finally:
        gc.set_threshold(*before)
