"""CPU time, best of three, and the check that answers agree. Peers' own environments import this too."""

import resource

import numpy as np


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def fastest(work, tries=3):
    """The least time that the work took, and its result."""
    times = []
    for _ in range(tries):
        began = cpu_seconds()
        result = work()
        times.append(cpu_seconds() - began)
    return min(times), result


def ratio(seconds):
    """Our speed over the best peer's."""
    return min(time for who, time in seconds.items() if who != "supervox") / seconds["supervox"]


def difference(ours, theirs):
    return float(np.linalg.norm(np.subtract(ours, theirs)) / np.linalg.norm(theirs))


def assert_agree(ours, theirs, tolerance):
    error = difference(ours, theirs)
    assert error < tolerance, f"the answers differ by {error:.2g}"
