"""A worker process.

It takes the scheduler's address and the key from standard input, where no other user can read
them, and ends when that closes, so that it never outlives the process that started it.
"""

import asyncio
import gc
import importlib
import json
import logging
import os
import sys
import threading
import time
from typing import Any

import dask.config
from distributed import Security, Worker
from distributed.core import Status

RETIRING = "supervox-retiring"

_SECONDS_BETWEEN_ATTEMPTS = 2


def _worker(orders: dict[str, Any], **options: Any) -> Worker:
    return Worker(
        orders["scheduler"],
        security=Security(require_encryption=True, **orders["keys"]),
        protocol="tls",
        dashboard_address="127.0.0.1:0",
        nthreads=1,
        memory_limit=0,  # tasks hold their own memory, which Dask could not spill
        **orders["options"] | options,
    )


async def _serve_locally(orders: dict[str, Any]) -> None:
    logging.disable()  # the driver reports what a task raises
    async with _worker(orders) as worker:
        await worker.finished()


async def _serve_in_job(orders: dict[str, Any]) -> None:
    logging.disable(logging.INFO)
    try:
        worker = await _worker(orders, name=f"{orders['job']}-{os.getpid()}")
    except (OSError, RuntimeError, ValueError) as error:
        print(f"Cannot join the scheduler at {orders['scheduler']}: {error.__cause__ or error}", flush=True)
        return
    retirement = asyncio.create_task(_retire(worker, orders["job"], orders["retire_at"]))
    await worker.finished()
    retirement.cancel()


async def _retire(worker: Worker, job: str, at: float) -> None:
    """Finish the task in hand, and leave once other workers hold this one's results; until then, go on working.

    Dask's own lifetime would drop both, and a stage longer than a lifetime could then never end.
    """
    await asyncio.sleep(max(at - time.time(), _SECONDS_BETWEEN_ATTEMPTS))
    worker.log_event(RETIRING, job)
    while True:
        worker.status = Status.paused
        while worker.state.executing or worker.state.long_running:
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.1)  # for the scheduler to hear of the last result
        if await worker.scheduler.retire_workers(workers=[worker.address], close_workers=False, remove=True):
            await asyncio.shield(worker.close(reason="lifetime-reached"))
            return
        await asyncio.sleep(0.1)  # for the scheduler's word that the worker is paused again
        worker.status = Status.running
        await asyncio.sleep(_SECONDS_BETWEEN_ATTEMPTS)


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def _main() -> None:
    gc.disable()  # what imports make stays, and need never be searched
    for module in sys.argv[1:]:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    if line := sys.stdin.readline():
        orders = json.loads(line)
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        dask.config.set(orders["config"])
        if "job" in orders:
            asyncio.run(_serve_in_job(orders))
            os._exit(0)
        asyncio.run(_serve_locally(orders))
    os._exit(1)


if __name__ == "__main__":
    _main()
