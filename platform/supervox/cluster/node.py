"""What a batch job runs: a worker for each of its cores, until they retire or lose the scheduler."""

import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from supervox.cluster.slots import Slot

_STAGGER = 0.1  # so that jobs which started together do not all hand over at once


def _main(file: str, job: str) -> None:
    try:
        orders = json.loads(Path(file).read_text())
    except OSError as error:
        sys.exit(f"Cannot read the run's key: {error}. The run has ended, or this node does not share its folder")
    orders |= {"job": job, "retire_at": time.time() + orders["lifetime"] * random.uniform(1 - _STAGGER, 1)}
    with ThreadPoolExecutor(orders["cores"]) as threads, ExitStack() as stack:
        slots = [stack.enter_context(Slot(orders["preload"], number)) for number in range(orders["cores"])]
        if not all(list(threads.map(lambda slot: slot.serve(orders), slots))):
            sys.exit(1)


if __name__ == "__main__":
    _main(*sys.argv[1:])
