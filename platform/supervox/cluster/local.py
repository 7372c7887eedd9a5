"""The default cluster: worker processes on this machine, with everything on loopback."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from supervox.cluster.supervisor import Supervisor, WorkerConfig

if TYPE_CHECKING:
    from distributed import Client

_BYTES_PER_WORKER = 1500 << 20


def machine_memory() -> int:
    from supervox.cluster.dask_internals import MEMORY_LIMIT

    return int(MEMORY_LIMIT)


def default_workers() -> int:
    """One worker for each core, or fewer if memory is short."""
    from supervox.cluster.dask_internals import CPU_COUNT

    return int(max(1, min(CPU_COUNT, machine_memory() // _BYTES_PER_WORKER)))


@contextmanager
def local_cluster(
    workers: int,
    preload: Sequence[str] = (),
    on_loss: Callable[[], None] = lambda: None,
    dashboard: str | None = None,
) -> Iterator["Client"]:
    """Start a cluster. A worker that dies is replaced; `on_loss` is called if one keeps dying."""

    def serve(supervisor: Supervisor, config: WorkerConfig) -> None:
        if not supervisor.serve(config):
            on_loss()

    with ExitStack() as stack:
        supervisors = [stack.enter_context(closing(Supervisor(preload, slot))) for slot in range(workers)]
        from supervox.cluster.scheduler import own_scheduler, worker_config  # the workers import meanwhile

        client = stack.enter_context(own_scheduler(dashboard, host="127.0.0.1"))
        config = worker_config(client, host="127.0.0.1")
        for supervisor in supervisors:
            stack.callback(supervisor.close)  # before the scheduler, which would wait for its worker
            threading.Thread(target=serve, args=(supervisor, config), daemon=True).start()
        yield client
