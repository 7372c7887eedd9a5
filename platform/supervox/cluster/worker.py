"""A local worker process.

It takes the scheduler's address and the keys from standard input, where no other user can read
them, and ends when that closes, so that it never outlives a killed driver.
"""

import asyncio
import importlib
import json
import logging
import os
import sys
import threading
from typing import Any

import dask.config
from distributed import Security, Worker


async def _serve(orders: dict[str, Any]) -> None:
    async with Worker(
        orders["scheduler"],
        security=Security(require_encryption=True, **orders["keys"]),
        protocol="tls",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        nthreads=1,
        memory_limit=0,  # tasks hold their own memory, which Dask could not spill
    ) as worker:
        await worker.finished()


def _exit_with_driver() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    logging.disable()  # the driver reports what a task raises
    for module in sys.argv[1:]:
        importlib.import_module(module)
    if line := sys.stdin.readline():
        orders = json.loads(line)
        threading.Thread(target=_exit_with_driver, daemon=True).start()
        dask.config.set(orders["config"])
        asyncio.run(_serve(orders))
    os._exit(1)
