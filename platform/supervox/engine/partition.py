"""Splitting work into parts and tasks. Sizes follow from the data, never from the cluster."""

from collections.abc import Callable, Sequence

from supervox.hashing import fraction

PART_ROWS = 256
"""The usual number of models in a part."""


def cut[T](
    items: Sequence[T], name: Callable[[T], str], size: Callable[[T], float], usual: float
) -> list[tuple[T, ...]]:
    """Cut items into stored parts of about the usual size, and at most twice that unless alone.

    A part ends where the hash of an item's name says so. Adding or removing an item therefore
    leaves the parts away from it as they were.
    """
    sizes = [size(item) for item in items]
    draws = [fraction(name(item)) / max(weight, 1e-9) for item, weight in zip(items, sizes, strict=True)]
    ends = [at + 1 for at, draw in enumerate(draws[:-1]) if draw < 1 / usual]
    spans = list(zip([0, *ends], [*ends, len(items)], strict=True))[::-1] if items else []
    parts = []
    while spans:
        first, last = spans.pop()
        if last - first == 1 or sum(sizes[first:last]) <= 2 * usual:
            parts.append(tuple(items[first:last]))
        else:
            middle = 1 + min(range(first, last - 1), key=draws.__getitem__)
            spans += [(middle, last), (first, middle)]
    return parts


def runs[T](
    items: Sequence[T], size: Callable[[T], float], min_size: float, max_size: float, count: int = 256
) -> list[tuple[T, ...]]:
    """Group consecutive items into about `count` tasks of a reduction, each of a size within the two bounds."""
    sizes = [size(item) for item in items]
    wanted = min(max(sum(sizes) / count, min_size), max_size)
    grouped, first, total = [], 0, 0.0
    for at, weight in enumerate(sizes):
        if total and total + weight / 2 > wanted:
            grouped.append(tuple(items[first:at]))
            first, total = at, 0.0
        total += weight
    return [*grouped, tuple(items[first:])]
