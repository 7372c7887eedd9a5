"""A speaker as atoms of a dictionary."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field

from supervox.arrays import Array, Rows, ragged
from supervox.models.sparse import choose_atoms
from supervox.settings import Settings
from supervox.systems.space import Space

_MOST_CANDIDATES = 1000


class AtomSettings(Settings):
    seconds: float = Field(default=8, ge=0.5, le=3600)
    most: int = Field(default=100, ge=1, le=_MOST_CANDIDATES)
    choice: Literal["even", "distinct", "merged"] = "even"


@dataclass(frozen=True, eq=False)
class Atomiser:
    """Turns a speaker's frames into atoms: one supervector for each stretch of speech, or for some of them."""

    settings: AtomSettings
    space: Space
    frame_seconds: float
    background: Iterable[Rows] = ()  # blocks of `atoms`, which a distinct choice keeps away from

    def enrol(self, sessions: Rows) -> Rows:
        return {"atoms": ragged(map(self._atoms, sessions["features"])), "speaker": sessions["speaker"]}

    def _atoms(self, frames: Array) -> Array:
        most, count = self.settings.most, max(1, round(len(frames) * self.frame_seconds / self.settings.seconds))
        stretches = np.array_split(frames, min(count, most) if self.settings.choice == "merged" else count)
        kept = min(len(stretches), most if self.settings.choice == "even" else _MOST_CANDIDATES)
        stretches = [stretches[(2 * at + 1) * len(stretches) // (2 * kept)] for at in range(kept)]
        counts, centred = map(np.array, zip(*map(self.space.ubm.statistics, stretches), strict=True))
        vectors = self.space.vectors({"count": counts, "centred": centred})
        return vectors if len(vectors) <= most else vectors[choose_atoms(vectors, most, self._rivals)]

    @cached_property
    def _rivals(self) -> Array:
        return Stack.of(self.background, self.space).atoms


@dataclass(frozen=True, eq=False)
class Stack:
    """Several speakers' atoms in one array."""

    atoms: Array
    starts: Array  # each speaker's first atom, and then their number
    speakers: Array  # of each atom

    @classmethod
    def of(cls, blocks: Iterable[Rows], space: Space) -> Self:
        models = [model for block in blocks for model in zip(block["atoms"], block["speaker"], strict=True)]
        sizes = np.array([len(atoms) for atoms, _ in models], np.intp)
        return cls(
            np.concatenate([np.empty((0, space.ubm.means.size), np.float32), *(atoms for atoms, _ in models)]),
            np.cumulative_sum(sizes, include_initial=True),
            np.repeat(np.array([speaker for _, speaker in models], np.int64), sizes),
        )

    @cached_property
    def gram(self) -> Array:
        return np.asarray(self.atoms @ self.atoms.T)
