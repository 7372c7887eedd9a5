"""Nuisance attribute projection (Villalba et al. 2008, section 2.5).

With supervectors as the rows of A, the paper's B'B is A'LA, where L centres each speaker's rows
and multiplies them by their number. The top right singular vectors of B come from a randomized
block Krylov iteration, which needs only the products A @ block and A' @ weights. Both split
over rows, so neither A nor B is ever whole, and a speaker's sessions may lie anywhere.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from supervox.arrays import Array

_OVERSAMPLING = 8
_SETTLED = 2e-3  # a round that adds less than this share of the energy is the last
_NEGLIGIBLE = 1e-6  # of the largest eigenvalue; float32 products resolve no less


def project_out(vectors: Array, directions: Array) -> Array:
    """Remove the span of the orthonormal rows of `directions` from each vector."""
    return np.asarray(vectors - (vectors @ directions.T) @ directions)


def within_speaker(values: Array, speakers: Array) -> Array:
    """L @ values, for values of shape (sessions, columns) and an integer per speaker."""
    sums = np.zeros((speakers.max() + 1, values.shape[1]))
    np.add.at(sums, speakers, values)
    return np.asarray(np.bincount(speakers)[speakers, None] * values - sums[speakers], np.float32)


@dataclass(frozen=True, eq=False)
class Search:
    """The subspace explored so far. A round is:

    block = search.orthonormalise(search.weights.T @ A)
    search = search.extend(block, A @ block.T)
    """

    rank: int
    speakers: Array  # (sessions,)
    weights: Array  # (sessions, columns)
    blocks: tuple[Array, ...] = ()  # each (columns, dimensions)
    coordinates: tuple[Array, ...] = ()  # each (sessions, columns): A @ block.T
    scatter: Array | None = None  # B'B within the subspace
    energy: float = 0
    settled: bool = False

    @classmethod
    def start(cls, speakers: Array, rank: int, seed: int) -> "Search":
        noise = np.random.default_rng(seed).standard_normal((len(speakers), rank + _OVERSAMPLING))
        return cls(rank, speakers, within_speaker(noise, speakers))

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

    def extend(self, block: Array, coordinates: Array) -> "Search":
        weights = within_speaker(coordinates, self.speakers)
        known = (*self.coordinates, coordinates)
        columns = np.concatenate([each.T.astype(np.float64) @ weights for each in known])
        old = len(columns) - len(block)
        scatter = np.zeros((len(columns), len(columns)))
        scatter[:old, :old] = self.scatter
        scatter[:, old:] = columns
        energy = np.linalg.eigvalsh(scatter, UPLO="U")[-self.rank :].sum()
        settled = bool(energy - self.energy <= _SETTLED * energy)
        return Search(self.rank, self.speakers, weights, (*self.blocks, block), known, scatter, energy, settled)

    @cached_property
    def solution(self) -> tuple[Array, Array]:
        """Directions (rank, dimensions) and their eigenvalues; fewer, if the data span fewer."""
        assert self.scatter is not None
        values, axes = np.linalg.eigh(self.scatter, UPLO="U")
        top = np.flatnonzero(values > _NEGLIGIBLE * values.max(initial=0))[::-1][: self.rank]
        return axes[:, top].T.astype(np.float32) @ np.concatenate(self.blocks), values[top]
