"""An op computes one artifact. A job is an op with its arguments, and its key is their digest.

An op's function sees nothing but its arguments and the store, so nothing that shapes an artifact can be missing from
its key.
"""

import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial, update_wrapper
from typing import Any, Concatenate

import numpy as np

from supervox.engine.sizes import Cost
from supervox.errors import SupervoxError, UnusableRowsError, listing
from supervox.hashing import sha256
from supervox.settings import Settings
from supervox.store import FORMAT, Digest, Kind, Piece, Store

OPS: list["Op[...]"] = []
"""Every op that computes anything, for a bound on what a worker must hold."""

_FREE = Cost()


@dataclass(frozen=True, eq=False)
class Output:
    arrays: dict[str, Any] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    """Small values that the driver needs, which are kept in the attributes."""
    lasting: bool = True
    """False if a passing fault shaped it, so that the next run tries again."""


@dataclass(frozen=True)
class _Derived:
    make: Callable[[], Any]


def derived(make: Callable[[], Any]) -> Any:
    """Mark an argument that follows from the others, such as a sum over their parts, or where a file lies.

    It stays out of the key, and is made only if the job has to run. It may be a result that is still on a worker.
    """
    return _Derived(make)


@dataclass(eq=False)
class Op[**P]:
    """Calling an op, with keywords, describes a job. An engine runs it."""

    compute: Callable[..., Output]
    name: str
    kind: Kind
    version: int = 1
    cost: Cost = _FREE

    def __call__(self, *_: P.args, **arguments: P.kwargs) -> "Job":
        return Job(self, arguments)

    def __reduce__(self) -> str:
        return self.name


def op[**P](
    kind: Kind, cost: Cost = _FREE, version: int = 1
) -> Callable[[Callable[Concatenate[Store, P], Output]], Op[P]]:
    """Declare an op, named after its function. Raise its version whenever the same arguments give another result."""

    def declare(compute: Callable[Concatenate[Store, P], Output]) -> Op[P]:
        declared = Op[P](compute, compute.__name__, kind, version, cost)
        update_wrapper(declared, compute)  # so that pickle finds it in the function's module
        OPS.append(declared)
        return declared

    return declare


def node_op(name: str, kind: Kind, version: int = 1) -> Op[...]:
    """Declare an op whose artifact has no arrays: it is only the settings and the parents that it is given."""
    return Op(lambda _store, **_arguments: Output(), name, kind, version)


class Job:
    def __init__(self, op: Op[...], arguments: dict[str, Any]) -> None:
        self.op = op
        self.arguments = {name: value for name, value in arguments.items() if not isinstance(value, _Derived)}
        self._derived = {name: value for name, value in arguments.items() if isinstance(value, _Derived)}

    @cached_property
    def key(self) -> str:
        description = [FORMAT, self.op.name, self.op.version, self.arguments]
        return sha256(json.dumps(description, default=_describe, sort_keys=True).encode())

    def derived_arguments(self) -> dict[str, Any]:
        return {name: value.make() for name, value in self._derived.items()}

    def as_task(self, store: Store) -> partial[Digest]:
        """Return a call that can be sent to a worker."""
        return partial(_execute, Job(self.op, self.arguments), self.key, store, self.derived_arguments())

    def write(self, store: Store, key: str | None = None, /, **derived_arguments: Any) -> Digest:
        """Compute and store the artifact, with a record under the `key` if it is lasting."""
        output = self.op.compute(store, **self.arguments, **derived_arguments)
        return store.put(self.op.kind, output.arrays, self.attributes(output), key if output.lasting else None)

    def attributes(self, output: Output) -> dict[str, Any]:
        """Describe the artifact by those arguments that its readers care for."""
        settings: dict[str, Any] = {}
        parents: dict[str, Digest | list[Digest]] = {}
        for name, value in self.arguments.items():
            if isinstance(value, Digest):
                parents[name] = value
            elif parts := list(_parts_in(value)):
                parents[name] = parts
            elif isinstance(value, Settings | int | float | str):
                settings[name] = _describe(value) if isinstance(value, Settings) else value
        origin = {"stage": self.op.name, "stage_version": self.op.version}
        return origin | {"settings": settings, "parents": parents, "summary": output.summary}


@contextmanager
def naming(what: str, ids: Sequence[str]) -> Iterator[None]:
    """Report unusable rows by their ids."""
    try:
        yield
    except UnusableRowsError as error:
        raise SupervoxError(f"These {what} {error.reason}: {listing(ids[row] for row in error.rows)}") from None


def _execute(job: Job, key: str, store: Store, derived_arguments: dict[str, Any]) -> Digest:
    return job.write(store, key, **derived_arguments)


def _describe(value: Any) -> Any:
    if isinstance(value, Settings):
        return value.model_dump(mode="json")
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, sha256(value.tobytes())]
    return [getattr(value, member.name) for member in dataclasses.fields(value)]


def _parts_in(value: Any) -> Iterator[Digest]:
    if isinstance(value, Digest):
        yield value
    elif isinstance(value, Piece):
        yield from value.layers
    elif isinstance(value, list | tuple) and value and isinstance(value[0], Digest | Piece | list):
        for item in value:
            yield from _parts_in(item)
