"""Nuisance attribute projection, or NAP (Villalba et al. 2008, section 2.5).

With supervectors as the rows of A and pair weights W, the nuisance directions are the eigenvectors
of A'LA with the largest positive eigenvalues, where L = diag(W1) - W (equation 8). For pairs of one
speaker, that matrix is the paper's B'B. A randomized block Krylov iteration finds them from the
products A @ block and A' @ weights. Both split over rows, so A, B and W are never whole.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal, Self

import numpy as np
import scipy.sparse
from pydantic import Field, model_validator

from supervox import devices
from supervox.arrays import Array
from supervox.kernels.products import narrow_product
from supervox.settings import Columns, Settings

_OVERSAMPLING = 8
_NARROWEST = 16  # columns; a product with fewer takes as long
_SETTLED = 3e-3  # of the energy: the most that the last round added, and that later ones would
_NEGLIGIBLE = 1e-6  # of the largest eigenvalue; float32 products resolve no less
_MAX_BLOCKS, _KEPT_BLOCKS = 10, 4
_MAX_ROUNDS = 300


class PairRule(Settings):
    """The weight of pairs of sessions that agree in some columns and differ in others."""

    same: Columns = ()
    different: Columns = Field(default=(), max_length=4)
    weight: Literal[1, -1] = 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if set(self.same) & set(self.different):
            raise ValueError("a column cannot be both same and different")
        return self

    def overlaps(self, other: Self) -> bool:
        return not (set(self.same) & set(other.different) or set(self.different) & set(other.same))


@dataclass(frozen=True, eq=False)
class PairWeights:
    """W as a signed sum of partitions, each of which gives weight 1 to the pairs within a group."""

    signs: Array  # (partitions,)
    groups: Array  # (partitions, sessions)

    @classmethod
    def of(cls, rules: Sequence[PairRule], columns: Mapping[str, Array], sessions: int) -> Self:
        """`columns` hold an integer per session. "Different" is "any" less "same", multiplied out."""
        terms = [
            (rule.weight * (-1) ** size, rule.same + equal)
            for rule in rules
            for size in range(len(rule.different) + 1)
            for equal in combinations(rule.different, size)
        ]
        groups = [group_numbers([columns[name] for name in agreeing], sessions) for _, agreeing in terms]
        return cls(np.array([sign for sign, _ in terms]), np.array(groups))

    def laplacian(self, values: Array) -> Array:
        """Return L @ values, for values of shape (sessions, columns)."""
        result = np.zeros(values.shape)
        for sign, groups in zip(self.signs, self.groups, strict=True):
            sums = scipy.sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ values
            result += sign * (np.bincount(groups)[groups, None] * values - sums[groups])
        return result.astype(np.float32)


def group_numbers(columns: Sequence[Array], sessions: int) -> Array:
    """Number the combinations of the columns' values, and return each session's number."""
    return np.unique(np.column_stack([np.zeros(sessions, np.int64), *columns]), axis=0, return_inverse=True)[1].ravel()


def project_out(vectors: Array, directions: Array) -> Array:
    """Remove the span of the orthonormal rows of `directions` from each vector."""
    return np.asarray(vectors - devices.product(devices.product(vectors, directions.T), directions))


@dataclass(frozen=True, eq=False)
class Search:
    """The subspace explored so far. Until it is `finished`, a round is:

    image = search.weights.T @ A
    block = search.orthonormalise(image)
    search = search.extend(image, block, A @ block.T)
    """

    rank: int
    pairs: PairWeights
    weights: Array  # (sessions, columns): LA on the last block, so that `image` is A'LA on it
    blocks: tuple[Array, ...] = ()  # each (columns, dimensions)
    values: Array = field(default_factory=lambda: np.empty(0))  # the eigenvalues within the subspace, largest first
    axes: Array = field(default_factory=lambda: np.empty((0, 0)))  # and their eigenvectors
    energies: tuple[float, ...] = ()  # after each round
    settled: bool = False

    @classmethod
    def start(cls, pairs: PairWeights, rank: int, seed: int, width: int | None = None) -> Self:
        """Narrower blocks than the rank take less arithmetic in all, but more rounds over the vectors."""
        noise = np.random.default_rng(seed).standard_normal((pairs.groups.shape[1], width or rank + _OVERSAMPLING))
        return cls(rank, pairs, pairs.laplacian(noise))

    @property
    def finished(self) -> bool:
        return self.settled or len(self.energies) >= _MAX_ROUNDS

    def orthonormalise(self, block: Array) -> Array:
        """Return orthonormal rows for what the block adds to the subspace. There are fewer if it adds less."""
        block = np.asarray(block, np.float32)
        least = 1e-10 * np.vecdot(block, block).max()
        # An image overlaps only the last two blocks. The second time removes rounding, which overlaps all.
        for blocks, precision in ((self.blocks[-2:], np.float64), (self.blocks, np.float32)):
            for earlier in blocks:
                block = project_out(block, earlier)
            wide = np.asarray(block, precision)
            squares, axes = np.linalg.eigh(wide @ wide.T)
            new = squares > least
            block = (axes[:, new] / np.sqrt(squares[new])).T.astype(np.float32) @ block
            least = 0.25
        return block

    def extend(self, image: Array, block: Array, coordinates: Array) -> Self:
        """Only the last block's image reaches outside the subspace, so no other is coupled to the new one."""
        if not len(block):
            return replace(self, settled=True)
        blocks, values, axes = self.blocks, self.values, self.axes
        coupling = axes[-len(image) :].T @ (image @ block.T.astype(np.float64)) if blocks else np.empty((0, len(block)))
        if len(values) >= _MAX_BLOCKS * (width := self.rank + _OVERSAMPLING):  # keep the best, to bound the memory
            kept = _KEPT_BLOCKS * width
            blocks, values, axes, coupling = (self._directions(kept),), values[:kept], np.eye(kept), coupling[:kept]
        weights = self.pairs.laplacian(coordinates)
        # On the eigenvectors so far, the matrix is diagonal.
        scatter = np.block([[np.diag(values), coupling], [coupling.T, coordinates.T.astype(np.float64) @ weights]])
        values, turn = (np.flip(array, -1) for array in np.linalg.eigh(scatter))
        energies = (*self.energies, float(values[: self.rank].sum()))
        axes = np.vstack([axes @ turn[: len(axes)], turn[len(axes) :]])
        settled = len(values) >= 2 * self.rank and _has_settled(energies)
        return type(self)(self.rank, self.pairs, weights, (*blocks, block), values, axes, energies, settled)

    def solution(self) -> tuple[Array, Array]:
        """Return the directions (rank, dimensions) and their eigenvalues. There are fewer if fewer are positive."""
        found = min(self.rank, int((self.values > _NEGLIGIBLE * abs(self.values).max(initial=0)).sum()))
        return self._directions(found), self.values[:found]

    def _directions(self, count: int) -> Array:
        basis = np.concatenate(self.blocks or [np.empty((0, 0), np.float32)])
        return np.asarray(self.axes[:, :count].T.astype(np.float32) @ basis)


def search_whole(vectors: Array, pairs: PairWeights, rank: int, seed: int) -> Search:
    """Run the whole search on (sessions, dimensions) in memory, so that a round costs only its arithmetic."""
    device = devices.current()
    resident, product = device.put(vectors), narrow_product if device is devices.CPU else devices.product
    # A narrow block finds no more equal eigenvalues than its width, and then runs out of directions.
    for width in (max(rank // 4, min(rank + _OVERSAMPLING, _NARROWEST)), None):
        search = Search.start(pairs, rank, seed, width)
        while not search.finished:
            image = product(resident.T, search.weights).T
            block = search.orthonormalise(image)
            search = search.extend(image, block, product(resident, block.T))
        if len(search.values) >= 2 * rank:
            break
    return search


def _has_settled(energies: Sequence[float]) -> bool:
    """Large negative eigenvalues slow the search, so a small gain counts only if the gains shrink fast enough."""
    if len(energies) < 3:
        return False
    earlier, latest = np.diff(energies[-3:])
    allowed = _SETTLED * abs(energies[-1])
    return bool(latest <= 1e-3 * allowed or (latest <= allowed and latest**2 <= allowed * (earlier - latest)))
