"""Linear SVMs with one positive example each and shared negatives (Villalba et al. 2008, section 2.3).

With one positive, the widest margin is the segment from the target to the nearest point of the
negatives' convex hull. A soft margin has the same direction whatever its cost, so there is none
to set. All targets find their nearest point from one Gram matrix of the negatives.
"""

from collections.abc import Iterable

import numpy as np

from supervox.arrays import Array
from supervox.models._hull import nearest_in_hull, subtract_weighted_rows

_TOUCHING = 1e-4  # squared distance, over the vectors' squared length


class InseparableError(ValueError):
    """Some targets lie among the negatives, so no hyperplane sets them apart."""

    def __init__(self, targets: Array) -> None:
        super().__init__(targets)
        self.targets = targets


def train_svms(targets: Array, negatives: Iterable[Array], gram: Array) -> tuple[Array, Array]:
    """Return w (targets, dimensions) and b (targets,), such that w @ target + b = 1.

    `negatives` are blocks of rows, read twice in order; `gram` holds all their inner products.
    """
    targets = np.ascontiguousarray(targets, np.float32)
    gram = np.ascontiguousarray(gram, np.float32)
    products = np.hstack([targets @ block.T for block in negatives], dtype=np.float32)
    if gram.shape != (products.shape[1],) * 2:
        raise ValueError(f"a Gram matrix of shape {gram.shape} does not fit {products.shape[1]} negatives")
    scale = max(gram.diagonal().max(), np.finfo(np.float32).tiny)
    mixtures = np.zeros(products.shape, np.float32)
    typical = gram.mean(0)
    solved = [
        nearest_in_hull(gram, row, np.argsort(typical - row), np.float32(scale), mixture)
        for row, mixture in zip(products, mixtures, strict=True)
    ]

    gaps, first = targets.copy(), 0
    for block in negatives:
        weights = np.ascontiguousarray(mixtures[:, first : first + len(block)])
        subtract_weighted_rows(weights, np.ascontiguousarray(block, np.float32), gaps)
        first += len(block)
    squared = np.vecdot(gaps, gaps)
    if (failed := ~np.array(solved) | ~(squared > _TOUCHING * scale)).any():
        raise InseparableError(np.flatnonzero(failed))
    gaps *= (2 / squared)[:, None]
    return gaps, 1 - np.vecdot(gaps, targets)
