"""How a kind of artifact is declared, and the check that arrays fit it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from supervox.arrays import Array, all_finite


@dataclass(frozen=True)
class Variable:
    name: str
    dimensions: tuple[str, ...]
    dtype: str  # NumPy's name, or "str"
    meaning: str
    attributes: tuple[tuple[str, str], ...] = ()


class Ragged(NamedTuple):
    dimension: str
    counter: str
    variables: list[str]


@dataclass(frozen=True)
class Kind:
    name: str
    meaning: str
    variables: tuple[Variable, ...] = ()
    needs: tuple[str, ...] = ()
    """Patterns for the roles of the parents that it cannot be used without, where it has them."""
    voice_data: str = ""
    """What it holds of people's voices, in the words of a published system's card."""

    @property
    def rows(self) -> str:
        """The dimension along which parts of this kind join."""
        return self.variables[0].dimensions[0]

    @property
    def ragged(self) -> "Ragged | None":
        """Where each row has a run of its own length, such as a session's frames, stored one after another."""
        for counter in self.variables:
            if dimension := dict(counter.attributes).get("sample_dimension"):
                names = [each.name for each in self.variables if each.dimensions[0] == dimension]
                return Ragged(dimension, counter.name, names)
        return None

    def conform(self, arrays: dict[str, Array]) -> dict[str, Array]:
        """The arrays in their stored types. A mismatch here is a fault in supervox, not in its input."""
        if (runs := self.ragged) and runs.counter not in arrays:  # they come as rows
            lengths = np.array([len(run) for run in arrays[runs.variables[0]]])
            arrays = arrays | {name: np.concatenate(list(arrays[name])) for name in runs.variables}
            arrays[runs.counter] = lengths
        if arrays.keys() != {variable.name for variable in self.variables}:
            raise ValueError(f"{sorted(arrays)} are not the variables of {self.name}")
        sizes: dict[str, int] = {}
        stored = {}
        for variable in self.variables:
            values = np.asarray(arrays[variable.name], "T" if variable.dtype == "str" else variable.dtype)
            for dimension, size in zip(variable.dimensions, values.shape, strict=True):
                if sizes.setdefault(dimension, size) != size:
                    raise ValueError(f"{self.name} has two sizes for {dimension}: {sizes[dimension]} and {size}")
            if values.dtype.kind == "f" and not all_finite(values):
                raise ValueError(f"{self.name}.{variable.name} is not finite")
            stored[variable.name] = values
        return stored
