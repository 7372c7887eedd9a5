"""Linear SVMs with one positive example each and shared negatives (Villalba et al. 2008, section 2.3).

With one positive, the widest margin is the segment from the target to the nearest point of the
negatives' convex hull. A soft margin has the same direction whatever its cost, so there is none
to set. All targets find their nearest point from one Gram matrix of the negatives.
"""

from collections.abc import Iterable

import numpy as np

from supervox.arrays import Array, Rows
from supervox.models._hull import nearest_in_hull, subtract_weighted_rows

_TOUCHING = 1e-4  # squared distance, over the vectors' squared length


class InseparableError(ValueError):
    """Some targets lie among the negatives, so no hyperplane sets them apart."""

    def __init__(self, targets: Array) -> None:
        super().__init__(targets)
        self.targets = targets


def train_svms(targets: Array, negatives: Iterable[Array], gram: Array, allowed: Array | bool = True) -> Rows:
    """Per target: `weight` and `bias`, which score it +1, and its `product` with each negative and `square`.

    `negatives` are blocks of rows, read twice in order; `gram` holds all their inner products.
    `allowed`, of shape (targets, negatives), says which of them each target may use.
    """
    targets = np.ascontiguousarray(targets, np.float32)
    products = np.hstack([targets @ block.T for block in negatives], dtype=np.float32)
    mixtures = _nearest_points(products, gram, allowed)
    gaps, first = targets.copy(), 0
    for block in negatives:
        weights = np.ascontiguousarray(mixtures[:, first : first + len(block)])
        subtract_weighted_rows(weights, np.ascontiguousarray(block, np.float32), gaps)
        first += len(block)
    gaps *= _margin_scale(np.vecdot(gaps, gaps), gram)
    return {
        "weight": gaps,
        "bias": 1 - np.vecdot(gaps, targets),
        "product": products,
        "square": np.vecdot(targets, targets),
    }


def held_out_scores(svms: Rows, gram: Array, folds: Array, allowed: Array | bool = True) -> Array:
    """Each negative's score, as (targets, negatives), from SVMs trained without its fold.

    An SVM pins its support vectors at -1, so its own scores for them say little of a new impostor's.
    """
    products, squares = np.array(svms["product"], np.float32), svms["square"]
    scores = np.empty_like(products)
    for fold in np.unique(folds):
        mixtures = _nearest_points(products, gram, allowed & (folds != fold))
        gap_by_negative = products.copy()
        subtract_weighted_rows(mixtures, gram, gap_by_negative)
        gap_by_target = squares - np.vecdot(mixtures, products)
        scale = _margin_scale(gap_by_target - np.vecdot(mixtures, gap_by_negative), gram)
        scores[:, folds == fold] = 1 + scale * (gap_by_negative[:, folds == fold] - gap_by_target[:, None])
    return scores


def _nearest_points(products: Array, gram: Array, allowed: Array | bool) -> Array:
    """For each target, the mixture of its allowed negatives that lies nearest to it."""
    if gram.shape != (products.shape[1],) * 2:
        raise ValueError(f"a Gram matrix of shape {gram.shape} does not fit {products.shape[1]} negatives")
    gram = np.ascontiguousarray(gram, np.float32)
    scale, typical = gram.diagonal().max(), gram.mean(0)
    mixtures = np.zeros(products.shape, np.float32)
    for row, usable, mixture in zip(products, np.broadcast_to(allowed, products.shape), mixtures, strict=True):
        order = np.argsort(typical - row)
        if not (usable.any() and nearest_in_hull(gram, row, order[usable[order]], scale, mixture)):
            mixture[:] = np.nan  # `_margin_scale` reports it with the others
    return mixtures


def _margin_scale(squared_gaps: Array, gram: Array) -> Array:
    """The column that turns each gap into a w whose margin spans it."""
    if (touching := ~(squared_gaps > _TOUCHING * gram.diagonal().max())).any():
        raise InseparableError(np.flatnonzero(touching))
    return (2 / squared_gaps)[:, None]
