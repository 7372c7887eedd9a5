"""Classification by sparse representation (Lyubimov 2011).

A dictionary's atoms are rows of unit length, class after class. A signal is coded over all of them,
and belongs to the class whose atoms alone leave the smallest residual (equation 10).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse

from supervox.arrays import Array
from supervox.models.lasso import Codes, Lasso

MAX_GRAM_ATOMS = 12_288
"""A larger dictionary does without its Gram matrix, which would take over 600 MB."""

_SAME = 1e-4  # the distance under which two atoms are one


type Measure = Literal["residual", "share"]
"""This chooses the evidence for a class: see `fit` and `share`."""


class ClassScores(NamedTuple):
    evidence: Array  # (signals, classes)
    concentration: Array  # (signals,)


@dataclass(frozen=True, eq=False)
class Dictionary:
    atoms: Array  # (atoms, dimensions)
    starts: Array  # each class's first atom, and then their number
    lasso: Lasso
    gram: Array | None = None
    measure: Measure = "residual"

    def code(self, signals: Array, barred: Array | bool = False) -> Codes:
        """Signals may not use the atoms that `barred` marks. Of identical atoms, the first takes all the weight."""
        products = signals @ self.atoms.T
        products[barred | np.broadcast_to(self._originals != np.arange(len(self.atoms)), products.shape)] = np.nan
        if self.gram is None:
            return self.lasso.solve_by_screening(self.atoms, signals, products, self.starts)
        return self.lasso.solve(self.gram, products, self.starts)

    def classify(self, signals: Array, enrolled: int, barred: Array | bool = False) -> ClassScores:
        """Score the first `enrolled` classes. The others are background, and count only in the total L1 norm.

        Each of several identical atoms is credited with their whole weight, so identical classes tie.
        """
        coded, starts = self.code(signals, barred), self.starts[: enrolled + 1]
        own = Codes(*(array[:, self._originals[: starts[-1]]] for array in coded))
        total = abs(coded.codes).sum(1)
        if self.measure == "share":
            found = share(own, starts, total, self.lasso.penalty)
        else:
            found = fit(own, starts, self._within[: starts[-1], : starts[-1]], self.lasso.penalty)
        if enrolled == 1:  # the index would be 0 / 0
            return ClassScores(found, found[:, 0])
        return ClassScores(found, concentration(own.codes, starts, total))

    @cached_property
    def _within(self) -> scipy.sparse.csr_array:
        """Return the Gram matrix without the products between classes."""
        blocks = [scipy.sparse.coo_array(atoms @ atoms.T) for atoms in np.split(self.atoms, self.starts[1:-1])]
        return scipy.sparse.block_diag(blocks, "csr")

    @cached_property
    def _originals(self) -> Array:
        """Find each atom's first copy. Under a group penalty, its whole class must be a copy."""
        units, originals = self.lasso.units(self.starts), np.arange(len(self.atoms))
        axes = np.random.default_rng(0).standard_normal((self.atoms.shape[1], 4), np.float32)
        marks = np.add.reduceat(self.atoms @ axes, units[:-1])  # only units that agree in these need comparing
        order = np.argsort(marks[:, 0], kind="stable")
        ends = np.searchsorted(marks[order, 0], marks[order, 0] + 10 * _SAME)
        for at in np.flatnonzero(ends > np.arange(len(order)) + 1):
            near = order[at + 1 : ends[at]]
            for other in near[abs(marks[near] - marks[order[at]]).max(1) < 10 * _SAME]:
                first, later = (np.arange(*units[unit : unit + 2]) for unit in sorted((order[at], other)))
                if len(first) == len(later) and np.linalg.norm(self.atoms[first] - self.atoms[later]) < _SAME:
                    originals[later] = np.minimum(originals[later], first)
        return originals


def fit(coded: Codes, starts: Array, within: Array | scipy.sparse.csr_array, penalty: float) -> Array:
    """Score (signals, classes) higher for a smaller class residual r, on the scale of a cosine.

    It is sqrt(penalty² + 1 - r²), which for one atom at right angles to the others is that atom's
    product with the signal. Unused classes all have r = 1, and go by their atoms' strongest pull instead.
    """
    codes, firsts = coded.codes, starts[:-1]
    squares = penalty**2 + np.add.reduceat(codes * (2 * coded.products - codes @ within), firsts, 1)
    used = np.logical_or.reduceat(codes != 0, firsts, 1)
    return np.where(used, np.copysign(np.sqrt(abs(squares)), squares), _nearest(coded, starts, penalty))


def share(coded: Codes, starts: Array, total: Array, penalty: float) -> Array:
    """Score (signals, classes) by the class's coefficients over the code's L1 norm, continued by its pull."""
    weights = np.add.reduceat(coded.codes, starts[:-1], 1) + _nearest(coded, starts, penalty)
    return np.asarray(weights / (total[:, None] + penalty))


def _nearest(coded: Codes, starts: Array, penalty: float) -> Array:
    return np.minimum(np.maximum.reduceat(coded.pulls, starts[:-1], 1), penalty)


def concentration(codes: Array, starts: Array, total: Array) -> Array:
    """Return the sparse concentration index (SCI, equation 11). With no weight on any class it is -1 / (K - 1)."""
    classes = len(starts) - 1
    largest = np.add.reduceat(abs(codes), starts[:-1], 1).max(1) / np.where(total > 0, total, 1)
    return np.asarray((classes * largest - 1) / (classes - 1), np.float32)


def choose_atoms(candidates: Array, most: int, rivals: Array) -> Array:
    """Choose the rows of `most` candidates whose span holds much of the others, and little of the rows of `rivals`.

    Each step takes the candidate whose new direction has the best ratio of the two.
    """
    own, foreign = (np.asarray(candidates @ rows.T, np.float64) for rows in (candidates, rivals))
    chosen: list[int] = []
    while len(chosen) < most and (fresh := own.diagonal() > 1e-4).any():
        squares = np.where(fresh, own.diagonal(), 1)
        overlap = np.vecdot(foreign, foreign) + 1e-12 if len(rivals) else squares
        best = int(np.where(fresh, (np.vecdot(own, own) - squares**2) / overlap, -np.inf).argmax())
        chosen.append(best)
        along = own[:, best, None] / own[best, best]
        own, foreign = own - along * own[best], foreign - along * foreign[best]
    return np.array(sorted(chosen) or [0])
