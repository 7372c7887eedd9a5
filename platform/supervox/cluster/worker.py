"""A worker process. Its arguments are the modules to import while it waits for its `WorkerConfig`.

It takes that from standard input, where no other user can read the key, and ends when the input
closes, so that it never outlives its supervisor.
"""

import asyncio
import gc
import importlib
import json
import logging
import os
import sys
import threading

import dask.config
from distributed import Security, Worker

from supervox.cluster.dask_internals import retire_worker
from supervox.cluster.supervisor import WorkerConfig


def _worker(config: WorkerConfig, name: str | None = None) -> Worker:
    return Worker(
        config.scheduler,
        name=name,
        security=Security(require_encryption=True, **config.keys),
        protocol="tls",
        dashboard_address="127.0.0.1:0",
        nthreads=1,
        memory_limit=0,  # tasks hold their own memory, which Dask could not spill
        **config.options,
    )


async def _serve_locally(config: WorkerConfig) -> None:
    logging.disable()  # the driver reports what a task raises
    async with _worker(config) as worker:
        await worker.finished()


async def _serve_in_job(config: WorkerConfig, job: str) -> None:
    logging.disable(logging.INFO)
    try:
        worker = await _worker(config, f"{job}-{os.getpid()}")
    except (OSError, RuntimeError, ValueError) as error:
        print(f"Cannot join the scheduler at {config.scheduler}: {error.__cause__ or error}", flush=True)
        return
    retirement = asyncio.create_task(retire_worker(worker, job, config.retire_at))
    await worker.finished()
    retirement.cancel()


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
        config = WorkerConfig(**json.loads(line))
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        dask.config.set(config.dask_config)
        if config.job is not None:
            asyncio.run(_serve_in_job(config, config.job))
            os._exit(0)  # it retired or lost the scheduler, and is not replaced
        asyncio.run(_serve_locally(config))
    os._exit(1)


if __name__ == "__main__":
    _main()
