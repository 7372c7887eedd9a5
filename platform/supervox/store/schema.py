"""How a kind of artifact is declared, and the check that arrays fit it."""

from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array


@dataclass(frozen=True)
class Variable:
    name: str
    dimensions: tuple[str, ...]
    dtype: str  # NumPy's name, or "str"
    meaning: str
    attributes: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Kind:
    name: str
    variables: tuple[Variable, ...] = ()

    @property
    def rows(self) -> str:
        """The dimension along which parts of this kind join."""
        return self.variables[0].dimensions[0]

    @property
    def ragged(self) -> list[str]:
        """The variables that hold each session's frames, session after session."""
        return [variable.name for variable in self.variables if variable.dimensions[0] == "frame"]

    def conform(self, arrays: dict[str, Array]) -> dict[str, Array]:
        """The arrays in their stored types. A mismatch here is a fault in supervox, not in its input."""
        if arrays.keys() != {variable.name for variable in self.variables}:
            raise ValueError(f"{sorted(arrays)} are not the variables of {self.name}")
        sizes: dict[str, int] = {}
        stored = {}
        for variable in self.variables:
            values = np.asarray(arrays[variable.name], "T" if variable.dtype == "str" else variable.dtype)
            for dimension, size in zip(variable.dimensions, values.shape, strict=True):
                if sizes.setdefault(dimension, size) != size:
                    raise ValueError(f"{self.name} has two sizes for {dimension}: {sizes[dimension]} and {size}")
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                raise ValueError(f"{self.name}.{variable.name} is not finite")
            stored[variable.name] = values
        return stored
