"""Splitting work into parts and tasks. Sizes follow from the data, never from the cluster."""

from collections.abc import Callable, Sequence

from supervox.hashing import fraction
from supervox.store.parts import Piece

PART_ROWS = 256
"""The usual number of models in a part."""
SVM_WEIGHT = 4
"""The rows that an SVM counts as: training holds several copies of each, and its few tasks end a run."""


def cut[T](
    items: Sequence[T], name: Callable[[T], str], size: Callable[[T], float], usual: float
) -> list[tuple[T, ...]]:
    """Cut items into stored parts of about the usual size, and at most twice that unless alone.

    A part ends where the hash of an item's name says so. Adding or removing an item therefore
    leaves the parts away from it as they were.
    """
    sizes = [size(item) for item in items]
    draws = [fraction(name(item)) / max(each, 1e-9) for item, each in zip(items, sizes, strict=True)]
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


def cut_rows(parts: Sequence[Piece]) -> list[tuple[Piece, ...]]:
    """Gather pieces into groups that each become one part of vectors. A task may hold several, so they are small."""
    return cut(parts, lambda piece: f"rows:{piece.ids[0]}", lambda piece: len(piece.ids), PART_ROWS / 2)


def runs[T](
    items: Sequence[T], size: Callable[[T], float], least: float, most: float, count: int = 256
) -> list[tuple[T, ...]]:
    """Consecutive items for the tasks of a reduction: about `count` tasks, each of a size from `least` to `most`."""
    sizes = [size(item) for item in items]
    wanted = min(max(sum(sizes) / count, least), most)
    grouped, first, total = [], 0, 0.0
    for at, each in enumerate(sizes):
        if total and total + each / 2 > wanted:
            grouped.append(tuple(items[first:at]))
            first, total = at, 0.0
        total += each
    return [*grouped, tuple(items[first:])]
