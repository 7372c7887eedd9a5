"""The default cluster: worker processes on this machine, with everything on loopback."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import dask.system

from supervox.cluster.slots import Slot

if TYPE_CHECKING:
    from distributed import Client

_BYTES_PER_WORKER = 1500 << 20


def machine_memory() -> int:
    from distributed.system import MEMORY_LIMIT  # heeds a container's or a batch job's limit

    return int(MEMORY_LIMIT)


def default_workers() -> int:
    return int(max(1, min(dask.system.CPU_COUNT, machine_memory() // _BYTES_PER_WORKER)))


@contextmanager
def local_cluster(
    workers: int,
    preload: Sequence[str] = (),
    on_loss: Callable[[], None] = lambda: None,
    dashboard: str | None = None,
) -> Iterator["Client"]:
    """Start a cluster. A worker that dies is replaced; `on_loss` is called if one keeps dying."""

    def serve(slot: Slot, orders: dict[str, Any]) -> None:
        if not slot.serve(orders):
            on_loss()

    with ExitStack() as stack:
        slots = [stack.enter_context(Slot(preload, number)) for number in range(workers)]  # they import meanwhile
        from supervox.cluster.scheduler import orders_for_workers, own_scheduler

        client = stack.enter_context(own_scheduler(dashboard, host="127.0.0.1"))
        for slot in slots:
            stack.callback(slot.stop)  # before the scheduler, which would wait for them
            orders = orders_for_workers(client, host="127.0.0.1")
            threading.Thread(target=serve, args=(slot, orders), daemon=True).start()
        yield client
