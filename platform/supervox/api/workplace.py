"""The options that every computing command shares: where it runs, and what it shows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypedDict

from supervox.cluster.pool import Pool
from supervox.pipeline.plan import Workplace
from supervox.report.progress import show_progress
from supervox.store.store import Store

if TYPE_CHECKING:
    from distributed import Client

type Url = str | os.PathLike[str]

_STAGES = ("supervox.stages.features", "supervox.stages.ubm")  # for workers to import while the scheduler starts


class Options(TypedDict, total=False):
    skip_bad: bool
    workers: int | None
    cluster: Url | None
    client: "Client | None"
    progress: bool


@contextmanager
def workplace(
    store: Store,
    *,
    skip_bad: bool = False,
    workers: int | None = None,
    cluster: Url | None = None,
    client: "Client | None" = None,
    progress: bool = False,
) -> Iterator[Workplace]:
    with show_progress(wanted=progress) as listener, Pool(client, workers, _STAGES) as pool:
        yield Workplace(store, pool, listener, skip_bad)
