"""From a description to a running cluster. A run that finds everything stored never comes here."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from supervox.cluster.description import Batch, Description, Gateway, Kubernetes, Local, Remote
from supervox.cluster.local import default_workers, local_cluster, machine_memory
from supervox.cluster.watch import Cluster, workers_keep_dying
from supervox.errors import SupervoxError

type Startable = Local | Remote | Gateway | Batch


def startable(description: Description) -> Startable:
    if isinstance(description, Kubernetes):
        raise SupervoxError("A Kubernetes cluster also runs the driver. Put `submit` before the command")
    return description


def promised_memory(description: Startable) -> int | None:
    """For each worker, if the description tells."""
    if isinstance(description, Local):
        return machine_memory() // (description.workers or default_workers())
    return description.job_memory // description.cores if isinstance(description, Batch) else None


def with_room_for(needed: int, description: Startable) -> Startable:
    """This machine runs fewer workers if each needs much, unless their number was given."""
    if isinstance(description, Local) and description.workers is None:
        return description.model_copy(update={"workers": max(1, min(default_workers(), machine_memory() // needed))})
    return description


@contextmanager
def start(
    description: Startable,
    preload: Sequence[str],
    on_failure: Callable[[BaseException], None],
    say: Callable[[str], None],
) -> Iterator[Cluster]:
    match description:
        case Local(workers=workers, dashboard=dashboard):
            count = workers or default_workers()
            with local_cluster(count, preload, lambda: on_failure(workers_keep_dying()), dashboard) as client:
                yield Cluster(client, patience=math.inf, most_workers=count)
        case Batch():
            from supervox.cluster.batch import batch_cluster

            with batch_cluster(description, preload, on_failure, say) as cluster:
                yield cluster
        case _:
            from supervox.cluster.remote import gateway_cluster, remote_cluster

            with (
                remote_cluster(description)
                if isinstance(description, Remote)
                else gateway_cluster(description) as cluster
            ):
                yield cluster
