"""The share of a job that goes to the platform, from py-spy's samples of the driver and the workers."""

import re
import sys
from collections import Counter

from peers import call, profiler

from supervox.cluster.local import default_workers

_SAMPLES_A_SECOND = 20
_KINDS = {  # the first that a stack matches
    "report": r"supervox/report/(folder|results)",
    "mathematics": r"supervox/(frontend|models|scoring|systems)/",
    "decoding": r"supervox/corpus/(audio|sphere|shorten)\.py",
}
_STORE_WITHIN = r"supervox/(frontend|models|scoring|systems)/.*supervox/store/"


def shares(arguments, folder, environment):
    """Of all cores' time. `platform` is all the rest, idle cores and the profiler's own work included."""
    options = "--subprocesses", "--idle", "--nonblocking", "--full-filenames", "--format", "raw"
    command = sys.executable, "-m", "supervox", *arguments
    call(
        profiler(),
        "record",
        *options,
        "-r",
        str(_SAMPLES_A_SECOND),
        "-o",
        folder / "stacks",
        "--",
        *command,
        env=environment,
    )
    samples, ticks, cores = Counter(), 0, default_workers()
    for line in (folder / "stacks").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        ticks += int(count) * ("supervox/__main__.py" in stack)
        kind = next((kind for kind, pattern in _KINDS.items() if re.search(pattern, stack)), None)
        if kind and "_find_and_load" not in stack and not re.search(_STORE_WITHIN, stack):
            samples[kind] += int(count) * (cores if kind == "report" else 1)  # the workers have ended by then
    found = {kind: count / (ticks * cores) for kind, count in samples.items()}
    return found | {"platform": 1 - sum(found.values())}
