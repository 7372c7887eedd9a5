"""Linear SVMs with one positive example each and shared negatives (Villalba et al. 2008, section 2.3).

With one positive, the widest margin is the segment from the target to the nearest point of the
negatives' convex hull. A soft margin has the same direction whatever its cost, so there is none
to set. All targets find their nearest point from one Gram matrix of the negatives. Given that matrix,
scikit-learn's `SVC` takes 9 times as long for 20 targets and 1,000 negatives.
"""

from collections.abc import Iterable

import numpy as np

from supervox import devices
from supervox.arrays import Array, Rows
from supervox.models._hull import nearest_in_hull, subtract_weighted_rows

_TOUCHING = 1e-4  # squared distance, over the vectors' squared length
_TOGETHER = 256  # targets whose rows are walked side by side; more would leave the cache


class InseparableError(ValueError):
    """Some targets lie among the negatives, so no hyperplane sets them apart."""

    def __init__(self, targets: Array) -> None:
        super().__init__(targets)
        self.targets = targets


def train_svms(targets: Array, negatives: Iterable[Array], gram: Array, allowed: Array | bool = True) -> Rows:
    """Return each target's `weight` and `bias`, which score it +1, and what `retrain_svms` needs.

    `negatives` are blocks of rows, read twice in order; `gram` holds all their inner products.
    `allowed`, of shape (targets, negatives), says which of them each target may use.
    """
    targets = np.ascontiguousarray(targets, np.float32)
    # BLAS is a little quicker with the negatives on the left.
    products = np.ascontiguousarray(np.vstack([devices.product(block, targets.T) for block in negatives]).T, np.float32)
    mixtures = nearest_points(products, gram, allowed)
    weights = _hyperplanes(targets.copy(), mixtures, negatives, gram)
    return {
        "weight": weights,
        "bias": 1 - np.vecdot(weights, targets),
        "product": products,
        "mixture": mixtures,
        "square": np.vecdot(targets, targets),
    }


def retrain_svms(svms: Rows, negatives: Iterable[Array], gram: Array, allowed: Array) -> Rows:
    """Return the `weight` and `bias` that the same targets get against another choice of the negatives."""
    products, before = np.array(svms["product"], np.float32), svms["weight"]
    mixtures = nearest_points(products, gram, allowed)
    gaps = before * (2 / np.vecdot(before, before))[:, None]
    weights = _hyperplanes(gaps, mixtures - svms["mixture"], negatives, gram)
    scales = np.vecdot(weights, weights) / 2
    return {"weight": weights, "bias": 1 - scales * (svms["square"] - np.vecdot(mixtures, products))}


def _hyperplanes(gaps: Array, mixtures: Array, negatives: Iterable[Array], gram: Array) -> Array:
    """Take the mixtures of negatives from `gaps`, and turn each gap that is left into a w whose margin spans it."""
    first = 0
    for block in negatives:
        weights = mixtures[:, first : first + len(block)]
        rows = np.ascontiguousarray(block, np.float32)
        first += len(block)
        for some in (slice(at, at + _TOGETHER) for at in range(0, len(gaps), _TOGETHER)):
            subtract_weighted_rows(np.ascontiguousarray(weights[some]), rows, gaps[some])
    squares = np.vecdot(gaps, gaps)
    if (touching := ~(squares > _TOUCHING * gram.diagonal().max())).any():
        raise InseparableError(np.flatnonzero(touching))
    gaps *= (2 / squares)[:, None]
    return gaps


def nearest_points(products: Array, gram: Array, allowed: Array | bool) -> Array:
    """Find the mixture of its allowed negatives that lies nearest to each target, as (targets, negatives)."""
    if gram.shape != (products.shape[1],) * 2:
        raise ValueError(f"a Gram matrix of shape {gram.shape} does not fit {products.shape[1]} negatives")
    gram = np.ascontiguousarray(gram, np.float32)
    scale, typical = gram.diagonal().max(), gram.mean(0)
    mixtures = np.zeros(products.shape, np.float32)
    for row, usable, mixture in zip(products, np.broadcast_to(allowed, products.shape), mixtures, strict=True):
        order = np.argsort(typical - row)
        if not (usable.any() and nearest_in_hull(gram, row, order[usable[order]], scale, mixture)):
            mixture[:] = np.nan  # `_hyperplanes` reports it with the others
    return mixtures
