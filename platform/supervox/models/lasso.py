"""Sparse codes: the x that minimises |signal - x @ atoms|² / 2 + penalty * |x|.

Atoms are rows, in consecutive groups. With `grouped`, |x| is the sum of the groups' lengths, each
weighted by the root of its size, so that whole groups go unused; otherwise it is the L1 norm.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from supervox.arrays import Array
from supervox.errors import SupervoxError
from supervox.models._lasso import solve_group_lasso, solve_lasso

_NEWCOMERS = 256  # atoms that join a signal's working set in one round, or as many as are in use


class Codes(NamedTuple):
    """Each has the shape (signals, atoms). An atom that a signal may not use has NaN for its product and pull."""

    products: Array  # with the signal
    codes: Array
    pulls: Array  # products with what the code leaves unexplained


@dataclass(frozen=True)
class Lasso:
    penalty: float
    grouped: bool = False

    @property
    def slack(self) -> float:
        """How far the optimality (KKT) conditions may be missed, for signals and atoms of about unit length."""
        return 1e-4 * self.penalty + 2e-6

    def units(self, starts: Array) -> Array:
        """Return the starts of the runs of atoms that are used or unused together."""
        return starts if self.grouped else np.arange(starts[-1] + 1)

    def solve(self, gram: Array, products: Array, starts: Array, guess: Array | None = None) -> Codes:
        """Code signals from their `products` (signals, atoms). Further rows and columns of `gram` are ignored."""
        gram, products = np.ascontiguousarray(gram, np.float32), np.ascontiguousarray(products, np.float32)
        if min(gram.shape) < products.shape[1] or starts[-1] != products.shape[1]:
            raise ValueError(f"{products.shape[1]} products do not fit the Gram matrix or the groups")
        codes = np.zeros(products.shape) if guess is None else np.where(np.isnan(products), np.float64(0), guess)
        pulls, limits = np.empty_like(products), (float(self.penalty), self.slack)
        for product, code, pull in zip(products, codes, pulls, strict=True):
            if not (
                solve_group_lasso(gram, product, starts, *limits, code, pull)
                if self.grouped
                else solve_lasso(gram, product, *limits, code, pull)
            ):
                raise SupervoxError("Sparse coding did not converge. Raise sparse.penalty")
        return Codes(products, codes, pulls)

    def solve_by_screening(self, atoms: Array, signals: Array, products: Array, starts: Array) -> Codes:
        """Find the same optimum as `solve` without the whole Gram matrix.

        Each signal is solved on the atoms that pull hardest. One product of the residuals with all
        atoms then proves the solutions optimal, or shows which atoms to add.
        """
        units, barred = self.units(starts), np.isnan(products)
        sizes, codes, pulls = np.diff(units), np.zeros(products.shape), products.copy()
        pending = np.arange(len(signals))
        while len(pending):
            residuals = {}
            for row in pending:
                if (chosen := self._working_set(codes[row], pulls[row], units)) is not None:
                    members = np.flatnonzero(np.repeat(chosen, sizes))
                    local, bounds = atoms[members], np.cumulative_sum(sizes[chosen], include_initial=True)
                    [code] = self.solve(
                        local @ local.T, products[[row], members][None], bounds, codes[row, members]
                    ).codes
                    codes[row, members], residuals[row] = code, signals[row] - code.astype(np.float32) @ local
            pending = np.array(list(residuals), np.intp)
            if residuals:
                pulls[pending] = np.where(barred[pending], np.nan, np.array(list(residuals.values())) @ atoms.T)
        return Codes(products, codes, pulls)

    def excess(self, pulls: Array, units: Array) -> Array:
        """Return how far each unit's pull exceeds its penalty. An unused one is wanted where that is positive."""
        lengths = np.sqrt(np.add.reduceat(pulls**2, units[:-1], -1)) if self.grouped else abs(pulls)
        return np.asarray(lengths - self.penalty * np.sqrt(np.diff(units)))

    def _working_set(self, code: Array, pull: Array, units: Array) -> Array | None:
        """Mark the units in use and those most wanted, or return None if the code is optimal."""
        used = np.logical_or.reduceat(code != 0, units[:-1])
        excess = np.where(used | np.isnan(pull[units[:-1]]), -np.inf, self.excess(pull, units))
        if excess.max() <= 2 * self.slack:  # beyond the solver's own, or rounding would never end the rounds
            return None
        # Those that are nearly wanted come too, since they often are by the next round.
        near = np.flatnonzero(excess > -self.penalty / 10)
        near = near[np.argsort(-excess[near], kind="stable")]
        room = max(_NEWCOMERS, int(np.count_nonzero(code)))
        used[near[: 1 + np.searchsorted(np.diff(units)[near].cumsum(), room)]] = True
        return np.asarray(used)
