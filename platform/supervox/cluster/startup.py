"""Starting the cluster that a description names. A run that finds everything stored starts none."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

from supervox.cluster.description import BatchCluster, Gateway, Local, Remote
from supervox.cluster.local import default_workers, local_cluster, machine_memory
from supervox.errors import SupervoxError

if TYPE_CHECKING:
    from distributed import Client

type Startable = Local | Remote | Gateway | BatchCluster

WORK_IS_STORED = "Finished work is stored"


class Cluster(NamedTuple):
    """A running cluster, and what to expect of its workers."""

    client: "Client"
    patience: float  # the seconds that it may go without a worker
    has_queued_jobs: Callable[[], bool] = lambda: False  # while it has, the patience is renewed
    max_workers: int = 0  # how far it grows if it is given enough tasks


def promised_memory(description: Startable) -> int | None:
    """The bytes that each worker will have, if the description tells."""
    if isinstance(description, Local):
        return machine_memory() // (description.workers or default_workers())
    return description.job_memory // description.cores if isinstance(description, BatchCluster) else None


def with_room_for(needed: int, description: Startable) -> Startable:
    """This machine runs fewer workers if each needs much memory, unless their number was given."""
    if isinstance(description, Local) and description.workers is None:
        return description.model_copy(update={"workers": max(1, min(default_workers(), machine_memory() // needed))})
    return description


def start_cluster(
    stack: ExitStack,
    description: Startable,
    preload: Sequence[str],
    on_failure: Callable[[BaseException], None],
    say: Callable[[str], None],
) -> Cluster:
    if isinstance(description, Local):
        count = description.workers or default_workers()
        local = local_cluster(count, preload, lambda: on_failure(workers_keep_dying()), description.dashboard)
        return Cluster(stack.enter_context(local), patience=math.inf, max_workers=count)
    if isinstance(description, BatchCluster):
        from supervox.cluster.batch import batch_cluster

        return stack.enter_context(batch_cluster(description, preload, on_failure, say))
    from supervox.cluster.remote import gateway_cluster, remote_cluster

    return stack.enter_context(
        remote_cluster(description) if isinstance(description, Remote) else gateway_cluster(description)
    )


def workers_keep_dying() -> SupervoxError:
    return SupervoxError(
        f"Workers keep dying, perhaps for lack of memory. {WORK_IS_STORED}; "
        "run again with fewer workers, or more memory each"
    )
