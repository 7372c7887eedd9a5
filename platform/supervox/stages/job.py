"""A job is a stage with its arguments, and its key is their digest.

A stage's function sees nothing but its arguments and the store, so nothing that shapes an
artifact can be missing from its key.
"""

import dataclasses
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial, update_wrapper
from typing import Any, Concatenate

import numpy as np

from supervox.hashing import sha256
from supervox.settings import Settings
from supervox.store.parts import Piece
from supervox.store.schema import Kind
from supervox.store.store import FORMAT, Digest, Store


@dataclass(frozen=True, eq=False)
class Output:
    arrays: dict[str, Any] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    """Small facts that the driver needs, kept in the attributes."""
    lasting: bool = True
    """False if a passing fault shaped it, so that the next run tries again."""


@dataclass(frozen=True)
class _Derived:
    make: Callable[[], Any]


def derived(make: Callable[[], Any]) -> Any:
    """An argument that follows from the others, such as a sum over their parts, or where a file lies.

    It stays out of the key, and is made only if the job has to run. It may be a future.
    """
    return _Derived(make)


class Stage[**P]:
    """Calling a stage, with keywords, describes a job; a `Runner` runs it."""

    __qualname__: str

    def __init__(self, compute: Callable[Concatenate[Store, P], Output], kind: Kind, version: int) -> None:
        self.compute: Callable[..., Output] = compute
        self.name, self.kind, self.version = compute.__name__, kind, version
        update_wrapper(self, compute)

    def __call__(self, *_: P.args, **arguments: P.kwargs) -> "Job":
        return Job(self, arguments)

    def __reduce__(self) -> str:
        return self.__qualname__


def stage[**P](kind: Kind, version: int = 1) -> Callable[[Callable[Concatenate[Store, P], Output]], Stage[P]]:
    """Declare a stage. Raise its version whenever the same arguments would give another result."""
    return lambda compute: Stage(compute, kind, version)


class Job:
    def __init__(self, stage: Stage[...], arguments: dict[str, Any]) -> None:
        self.stage = stage
        self.arguments = {name: value for name, value in arguments.items() if not isinstance(value, _Derived)}
        self._derived = {name: value for name, value in arguments.items() if isinstance(value, _Derived)}

    @cached_property
    def key(self) -> str:
        description = [FORMAT, self.stage.name, self.stage.version, self.arguments]
        return sha256(json.dumps(description, default=_describe, sort_keys=True).encode())

    def made(self) -> dict[str, Any]:
        return {name: value.make() for name, value in self._derived.items()}

    def call(self, store: Store) -> partial[Digest]:
        return partial(_execute, Job(self.stage, self.arguments), self.key, store, self.made())

    def write(self, store: Store, key: str | None = None, /, **made: Any) -> Digest:
        """Compute and store it, with a record under the `key` if it is lasting."""
        output = self.stage.compute(store, **self.arguments, **made)
        attributes = self.provenance() | {"summary": output.summary}
        return store.put(self.stage.kind, output.arrays, attributes, key if output.lasting else None)

    def provenance(self) -> dict[str, Any]:
        """The arguments that a reader of the artifact cares for."""
        settings: dict[str, Any] = {}
        parents: dict[str, Digest | list[Digest]] = {}
        for name, value in self.arguments.items():
            if isinstance(value, Digest):
                parents[name] = value
            elif parts := list(_parts_in(value)):
                parents[name] = parts
            elif isinstance(value, Settings | int | float | str):
                settings[name] = _describe(value) if isinstance(value, Settings) else value
        return {"stage": self.stage.name, "stage_version": self.stage.version, "settings": settings, "parents": parents}


def _execute(job: Job, key: str, store: Store, made: dict[str, Any]) -> Digest:
    return job.write(store, key, **made)


def _describe(value: Any) -> Any:
    if isinstance(value, Settings):
        return value.model_dump(mode="json")
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, sha256(value.tobytes())]
    return [getattr(value, each.name) for each in dataclasses.fields(value)]


def _parts_in(value: Any) -> Iterator[Digest]:
    if isinstance(value, Digest):
        yield value
    elif isinstance(value, Piece):
        yield from value.layers
    elif isinstance(value, list | tuple) and value and isinstance(value[0], Digest | Piece | list):
        for each in value:
            yield from _parts_in(each)
