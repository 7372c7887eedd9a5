"""Nuisance attribute projection (Villalba et al. 2008, section 2.5).

With supervectors as the rows of A and pair weights W, the nuisance directions are the eigenvectors
of A'LA with the largest positive eigenvalues, where L = diag(W1) - W (equation 8). For pairs of one
speaker, that matrix is the paper's B'B. A randomized block Krylov iteration finds them from the
products A @ block and A' @ weights. Both split over rows, so A, B and W are never whole.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from supervox.arrays import Array
from supervox.settings import Columns, Settings

_OVERSAMPLING = 8
_SETTLED = 2e-3  # of the energy: the most that the last round added, and that later ones would
_NEGLIGIBLE = 1e-6  # of the largest eigenvalue; float32 products resolve no less
_MOST_BLOCKS, _KEPT_BLOCKS = 10, 4
_MOST_ROUNDS = 300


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

        def partitions() -> Iterator[tuple[int, Array]]:
            for rule in rules:
                for size in range(len(rule.different) + 1):
                    for equal in combinations(rule.different, size):
                        yield (
                            rule.weight * (-1) ** size,
                            group_numbers([columns[name] for name in rule.same + equal], sessions),
                        )

        signs, groups = zip(*partitions(), strict=True)
        return cls(np.array(signs), np.array(groups))

    def laplacian(self, values: Array) -> Array:
        """L @ values, for values of shape (sessions, columns)."""
        result = np.zeros(values.shape)
        for sign, groups in zip(self.signs, self.groups, strict=True):
            sums = np.zeros((groups.max() + 1, values.shape[1]))
            np.add.at(sums, groups, values)
            result += sign * (np.bincount(groups)[groups, None] * values - sums[groups])
        return result.astype(np.float32)


def group_numbers(columns: Sequence[Array], sessions: int) -> Array:
    """One number for each combination of the columns' values."""
    return np.unique(np.column_stack([np.zeros(sessions, np.int64), *columns]), axis=0, return_inverse=True)[1].ravel()


def project_out(vectors: Array, directions: Array) -> Array:
    """Remove the span of the orthonormal rows of `directions` from each vector."""
    return np.asarray(vectors - (vectors @ directions.T) @ directions)


@dataclass(frozen=True, eq=False)
class Search:
    """The subspace explored so far. Until it is `finished`, a round is:

    block = search.orthonormalise(search.weights.T @ A)
    search = search.extend(block, A @ block.T)
    """

    rank: int
    pairs: PairWeights
    weights: Array  # (sessions, columns)
    blocks: tuple[Array, ...]  # each (columns, dimensions)
    coordinates: Array  # (sessions, all columns): A on the blocks
    values: Array  # the eigenvalues within the subspace, largest first
    axes: Array  # and their eigenvectors
    energies: tuple[float, ...]  # after each round
    settled: bool = False

    @classmethod
    def start(cls, pairs: PairWeights, rank: int, seed: int) -> Self:
        sessions = pairs.groups.shape[1]
        noise = np.random.default_rng(seed).standard_normal((sessions, rank + _OVERSAMPLING))
        return cls(
            rank,
            pairs,
            pairs.laplacian(noise),
            (),
            np.empty((sessions, 0), np.float32),
            np.empty(0),
            np.empty((0, 0)),
            (),
        )

    @property
    def finished(self) -> bool:
        return self.settled or len(self.energies) >= _MOST_ROUNDS

    def orthonormalise(self, block: Array) -> Array:
        """Orthonormal rows for what the block adds to the subspace; fewer, if it adds less."""
        block = np.asarray(block, np.float32)
        least = 1e-10 * np.vecdot(block, block).max()
        for _ in range(2):  # the second time removes the rounding of the first
            for earlier in self.blocks:
                block = project_out(block, earlier)
            wide = block.astype(np.float64)
            squares, axes = np.linalg.eigh(wide @ wide.T)
            new = squares > least
            block = (axes[:, new] / np.sqrt(squares[new])).T.astype(np.float32) @ block
            least = 0.25
        return block

    def extend(self, block: Array, coordinates: Array) -> Self:
        if not len(block):
            return replace(self, settled=True)
        # On the eigenvectors so far the matrix is diagonal, so only the block's columns are new.
        old, known = len(self.values), np.hstack([self.coordinates, coordinates])
        weights = self.pairs.laplacian(coordinates)
        scatter = np.pad((self.axes * self.values) @ self.axes.T, (0, len(block)))
        scatter[:, old:] = known.T.astype(np.float64) @ weights
        values, axes = (np.flip(each, -1) for each in np.linalg.eigh(scatter, UPLO="U"))
        energies = (*self.energies, float(values[: self.rank].sum()))
        grown = replace(
            self,
            weights=weights,
            blocks=(*self.blocks, block),
            coordinates=known,
            values=values,
            axes=axes,
            energies=energies,
            settled=_has_settled(energies),
        )
        return grown._restart() if len(values) >= _MOST_BLOCKS * (self.rank + _OVERSAMPLING) else grown

    def solution(self) -> tuple[Array, Array]:
        """Directions (rank, dimensions) and their eigenvalues; fewer, if fewer are positive."""
        found = min(self.rank, int((self.values > _NEGLIGIBLE * abs(self.values).max(initial=0)).sum()))
        return self._directions(found), self.values[:found]

    def _directions(self, count: int) -> Array:
        basis = np.concatenate(self.blocks or [np.empty((0, 0), np.float32)])
        return np.asarray(self.axes[:, :count].T.astype(np.float32) @ basis)

    def _restart(self) -> Self:
        """Keep the best directions, so that memory is bounded however slow the search."""
        width = self.rank + _OVERSAMPLING
        kept = _KEPT_BLOCKS * width
        coordinates = self.coordinates @ self.axes[:, :kept].astype(np.float32)
        return replace(
            self,
            weights=self.pairs.laplacian(coordinates[:, :width]),
            blocks=(self._directions(kept),),
            coordinates=coordinates,
            values=self.values[:kept],
            axes=np.eye(kept),
        )


def _has_settled(energies: Sequence[float]) -> bool:
    """Large negative eigenvalues slow the search, so a small gain counts only if the gains shrink fast enough."""
    if len(energies) < 3:
        return False
    earlier, latest = np.diff(energies[-3:])
    allowed = _SETTLED * abs(energies[-1])
    return bool(latest <= 1e-3 * allowed or (latest <= allowed and latest**2 <= allowed / 2 * (earlier - latest)))
