"""Artifacts that exist only in this process, in front of a store that is only read."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Any, Self, cast
from weakref import WeakValueDictionary

from supervox.arrays import Array
from supervox.store.header import Header
from supervox.store.schema import Kind
from supervox.store.store import Digest, Store

_serial_numbers = itertools.count()


class _Held(Digest):
    """A name that carries its artifact, so that the artifact is freed with the last use of its name."""

    header: Header
    arrays: dict[str, Array]
    loaded: dict[object, Any]


@dataclass(frozen=True)
class MemoryStore(Store):
    """What is put here is neither encoded nor hashed, and is named by a serial number."""

    _held: WeakValueDictionary[str, _Held] = field(default_factory=WeakValueDictionary, compare=False)
    _loaded: dict[Digest, dict[object, Any]] = field(default_factory=dict, compare=False)

    @classmethod
    def before(cls, store: Store) -> Self:
        return cls(store.location, store.others, store.sources, store.visit)

    def put(
        self, kind: Kind, arrays: dict[str, Array], attributes: Mapping[str, Any], key: str | None = None
    ) -> Digest:
        return self.hold(kind, kind.conform(arrays), attributes)

    def hold(self, kind: Kind, arrays: dict[str, Array], attributes: Mapping[str, Any]) -> Digest:
        """Keep arrays without holding them against their kind."""
        name = f"{next(_serial_numbers):064x}"
        shapes = {variable: {"shape": values.shape} for variable, values in arrays.items()}
        held = self._held[name] = _Held(name)
        held.header = Header(self.location, {"kind": kind.name, **attributes}, shapes)
        held.arrays = arrays
        held.loaded = {}
        return held

    def holds(self, digest: Digest) -> bool:
        return digest in self._held or super().holds(digest)

    def header(self, digest: Digest) -> Header:
        held = self._held.get(digest)
        return held.header if held else super().header(digest)

    def read(self, digest: Digest, names: Iterable[str] | None = None) -> dict[str, Array]:
        held = self._held.get(digest)
        return {name: held.arrays[name] for name in names or held.arrays} if held else super().read(digest, names)

    def loaded_from(self, digest: Digest) -> dict[object, Any]:
        """Return the values that have been built from an artifact, which last as long as it does."""
        held = self._held.get(digest)
        return held.loaded if held else self._loaded.setdefault(digest, {})


def kept[F: Callable[..., Any]](count: int = 0) -> Callable[[F], F]:
    """Cache a function of a store, a digest and any further arguments.

    A worker keeps its last `count` results for later tasks. A `MemoryStore` keeps them all, since it serves one system.
    """

    def decorate(load: F) -> F:
        recent = lru_cache(count)(load)

        @wraps(load)
        def cached(store: Store, digest: Digest, *more: object) -> Any:
            if not isinstance(store, MemoryStore):
                return recent(store, digest, *more)
            loaded = store.loaded_from(digest)
            if (load, more) not in loaded:
                loaded[load, more] = load(store, digest, *more)
            return loaded[load, more]

        return cast(F, cached)

    return decorate
