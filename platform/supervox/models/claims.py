"""Verification by sparse coding: each trial is coded over its model's and the background's atoms alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from supervox.arrays import Array, Rows
from supervox.models.lasso import Codes, Lasso
from supervox.models.sparse import Measure, fit, share


@dataclass(frozen=True, eq=False)
class AtomStack:
    """Several speakers' atoms in one array."""

    atoms: Array
    starts: Array  # each speaker's first atom, and then their number
    speakers: Array  # of each atom

    @classmethod
    def of(cls, blocks: Iterable[Rows], size: int) -> Self:
        """Join blocks of `atoms` and `speaker`, of which there may be none. An atom has `size` elements."""
        models = [model for block in blocks for model in zip(block["atoms"], block["speaker"], strict=True)]
        counts = np.array([len(atoms) for atoms, _ in models], np.intp)
        return cls(
            np.concatenate([np.empty((0, size), np.float32), *(atoms for atoms, _ in models)]),
            np.cumulative_sum(counts, include_initial=True),
            np.repeat(np.array([speaker for _, speaker in models], np.int64), counts),
        )

    @cached_property
    def gram(self) -> Array:
        return np.asarray(self.atoms @ self.atoms.T)


class Claims:
    """Tests are coded over the background once. A claimed model's atoms then border its Gram matrix."""

    def __init__(
        self, lasso: Lasso, measure: Measure, background: AtomStack, max_atoms: int, tests: Array, barred: Array | bool
    ) -> None:
        """`barred` marks, as (tests, atoms), the background's atoms that a test may not use."""
        self._lasso = lasso
        self._measure = measure
        self._background = background
        self._tests = tests
        self._gram = np.pad(background.gram, (0, max_atoms))
        self._alone = lasso.solve(self._gram, np.where(barred, np.nan, tests @ background.atoms.T), background.starts)

    def evidence(self, atoms: Array, speaker: int, tests: Array) -> Array:
        """Score one model, with these atoms and this speaker, on the tests with these numbers."""
        lasso, background = self._lasso, self._background
        first = len(background.atoms)
        last = first + len(atoms)
        span = np.array([0, len(atoms)])
        border = atoms @ background.atoms.T
        self._gram[first:last, :first] = border
        self._gram[:first, first:last] = border.T
        self._gram[first:last, first:last] = within = atoms @ atoms.T

        products = self._tests[tests] @ atoms.T
        guess = self._alone.codes[tests]
        own = Codes(products, np.zeros(products.shape), products - guess @ border.T)
        # Where none of the model's atoms is wanted, the code over the background is already the optimum.
        barred = background.speakers == speaker
        rows = np.flatnonzero((lasso.excess(own.pulls, lasso.units(span)) > 0).any(1) | barred.any())
        both = np.hstack([np.where(barred, np.nan, self._alone.products[tests[rows]]), products[rows]])
        solved = lasso.solve(self._gram, both, np.r_[background.starts, last], np.hstack([guess, own.codes])[rows])
        own.codes[rows] = solved.codes[:, first:]
        own.pulls[rows] = solved.pulls[:, first:]
        if self._measure == "residual":
            return fit(own, span, within, lasso.penalty)[:, 0]
        total = abs(guess).sum(1)
        total[rows] = abs(solved.codes).sum(1)
        return share(own, span, total, lasso.penalty)[:, 0]
