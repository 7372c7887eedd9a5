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
from supervox.systems.encoder import Encoder
from supervox.systems.space import Space

_MAX_CANDIDATES = 1000


class AtomSettings(Settings):
    seconds: float = Field(default=8, ge=0.5, le=3600)
    most: int = Field(default=100, ge=1, le=_MAX_CANDIDATES)
    choice: Literal["even", "distinct", "merged"] = "even"


@dataclass(frozen=True, eq=False)
class Atomiser:
    """Turns a speaker's frames into atoms: one vector for each stretch of speech, or for some of them."""

    settings: AtomSettings
    space: Space
    encoder: Encoder | None  # None for outside embeddings, where each session is a stretch
    frame_seconds: float
    background: Iterable[Rows] = ()  # blocks of `atoms`, which a distinct choice keeps away from

    def enrol(self, sessions: Rows) -> Rows:
        speech = sessions["features" if self.encoder else "embeddings"]
        return {"atoms": ragged(map(self._atoms, speech)), "speaker": sessions["speaker"]}

    def _atoms(self, frames: Array) -> Array:
        most, per_atom = self.settings.most, self.settings.seconds / self.frame_seconds if self.encoder else 1
        count = max(1, round(len(frames) / per_atom))
        stretches = np.array_split(frames, min(count, most) if self.settings.choice == "merged" else count)
        kept = min(len(stretches), most if self.settings.choice == "even" else _MAX_CANDIDATES)
        stretches = [stretches[(2 * at + 1) * len(stretches) // (2 * kept)] for at in range(kept)]
        vectors = self.space.vectors(
            self.encoder.encode(stretches) if self.encoder else {"embeddings": ragged(stretches)}
        )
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
            np.concatenate([np.empty((0, space.size), np.float32), *(atoms for atoms, _ in models)]),
            np.cumulative_sum(sizes, include_initial=True),
            np.repeat(np.array([speaker for _, speaker in models], np.int64), sizes),
        )

    @cached_property
    def gram(self) -> Array:
        return np.asarray(self.atoms @ self.atoms.T)
