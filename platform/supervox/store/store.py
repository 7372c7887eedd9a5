"""Reading and writing artifacts, and the records that map computations to them.

Nothing is locked. An artifact's root metadata and its record are written after its chunks, so
whatever they lead to is whole.
"""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from supervox.arrays import Array
from supervox.errors import SupervoxError
from supervox.hashing import sha256
from supervox.storage import Location, Url, ahead, cause, overlapped
from supervox.store import cache
from supervox.store.encoding import ROOT, chunk_names, decode, encode
from supervox.store.header import FORMAT, Digest, Header, read_header
from supervox.store.schema import Kind
from supervox.store.uploading import in_the_background

__all__ = ["FORMAT", "Digest", "Store", "locate"]


@dataclass(frozen=True)
class Store:
    location: Location
    others: tuple[Location, ...] = ()
    """Stores that are read for artifacts which this one lacks, and never written."""
    sources: tuple[Location, ...] = ()
    """Such stores whose records are trusted too, so that what they have computed is not computed again."""
    visit: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Scopes the cache, so that each run checks for itself what is stored."""

    def put(
        self, kind: Kind, arrays: dict[str, Array], attributes: Mapping[str, Any], key: str | None = None
    ) -> Digest:
        """With a `key`, its record too. That counts only beside a whole root, so the two can travel together."""
        root, files = encode(kind, arrays, {"supervox_format": FORMAT, "kind": kind.name, **attributes})
        digest = Digest(sha256(root))
        with in_the_background() if self.is_remote else nullcontext():
            self.write({f"artifacts/{digest}/{path}": data for path, data in files.items()})
            self.write({f"artifacts/{digest}/{ROOT}": root} | ({f"records/{key}": _record(key, digest)} if key else {}))
        if self.is_remote:  # the next stage often runs here too
            cache.roots.keep((self.visit, (self.location / f"artifacts/{digest}").url), root)
            for name, metadata in self.header(digest).arrays.items():
                self._decoded(digest, name, metadata, files)
        return digest

    def also_reading(self, other: "Store") -> "Store":
        return replace(self, others=tuple(dict.fromkeys((*self.others, *other.places))))

    @property
    def places(self) -> tuple[Location, ...]:
        return tuple(dict.fromkeys((self.location, *self.sources, *self.others)))

    def record(self, key: str, digest: Digest) -> None:
        self.write({f"records/{key}": _record(key, digest)})

    def recorded(self, key: str, store: Location | None = None) -> Digest | None:
        """What a record names, unless it is absent or damaged."""
        with self._reporting("read", store), suppress(FileNotFoundError, ValueError):
            data = ((store or self.location) / f"records/{key}").read()
            if data == _record(key, digest := Digest(data[:64].decode())):
                return digest
        return None

    def find(self, key: str) -> Digest | None:
        """What the computation with this key gave, if that is still there."""
        for store in (self.location, *self.sources):
            with self._reporting("read", store), suppress(FileNotFoundError):
                if digest := self.recorded(key, store):
                    place = store / f"artifacts/{digest}"
                    if sha256(root := (place / ROOT).read()) == digest:
                        cache.roots.keep((self.visit, place.url), root)
                        return digest
        return None

    def holds(self, digest: Digest) -> bool:
        return (self.home_of(digest) / f"artifacts/{digest}/{ROOT}").exists()

    def home_of(self, digest: Digest) -> Location:
        """The first store that has the artifact; failing that, the last."""
        *earlier, last = self.places
        return next((each for each in earlier if (each / f"artifacts/{digest}/{ROOT}").exists()), last)

    def header(self, digest: Digest) -> Header:
        return read_header(*self._root(digest))

    def read(self, digest: Digest, names: Iterable[str] | None = None) -> dict[str, Array]:
        """An artifact's arrays, read-only, with every byte checked."""
        header = self.header(digest)

        names = [variable.name for variable in header.kind.variables] if names is None else names
        known = {name: cache.arrays.get((self.visit, digest, name)) for name in names}
        missing, files = {name for name, array in known.items() if array is None}, header.files
        paths = [path for path in files if path.partition("/c/")[0] in missing]
        chunks = self._each(lambda path: self.verified(header.location, path, files[path]), paths)
        by_path = dict(zip(paths, chunks, strict=True))
        return {
            name: self._decoded(digest, name, header.arrays[name], by_path) if array is None else array
            for name, array in known.items()
        }

    def ahead[T, R](
        self, read: Callable[[T], R], items: Sequence[T], artifacts: Callable[[T], Iterable[Digest]]
    ) -> Iterator[R]:
        """`read` each item in turn. From a remote store, later ones are fetched while the first are used."""
        if not self.is_remote or len(items) < 2:
            return map(read, items)
        digests = [digest for item in items for digest in artifacts(item)]
        sizes = dict(zip(digests, overlapped(lambda each: self.header(each).size, digests), strict=True))
        return (each.result() for each in ahead(read, items, lambda item: sum(map(sizes.__getitem__, artifacts(item)))))

    def write(self, files: Mapping[str, bytes | memoryview]) -> None:
        """Put files by their path in the store. A reader sees all of a file or none."""
        with self._reporting("write to"):
            self._each(lambda path: (self.location / path).write(files[path]), list(files))

    def remove(self, paths: Sequence[str]) -> None:
        with self._reporting("delete from"):
            self._each(lambda path: (self.location / path).remove(path.count("/") - 1), paths)

    @property
    def is_remote(self) -> bool:
        return any(each.origin for each in self.places)

    def _each[T](self, request: Callable[[str], T], paths: Sequence[str]) -> list[T]:
        return overlapped(request, paths) if self.is_remote else list(map(request, paths))

    def _decoded(self, digest: Digest, name: str, metadata: dict[str, Any], files: Mapping[str, Any]) -> Array:
        array = decode(metadata, {chunk: files[f"{name}/{chunk}"] for chunk in chunk_names(metadata)})
        array.flags.writeable = False
        return cache.arrays.keep((self.visit, digest, name), array)

    def _root(self, digest: Digest) -> tuple[Location, bytes]:
        places = [store / f"artifacts/{digest}" for store in self.places]
        for place in places:
            if root := cache.roots.get((self.visit, place.url)):
                return place, root
        place = self.home_of(digest) / f"artifacts/{digest}"
        return place, cache.roots.keep((self.visit, place.url), self.verified(place, ROOT, digest))

    def verified(self, artifact: Location, path: str, expected: str) -> bytes:
        with self._reporting("read"), suppress(FileNotFoundError):
            if (file := artifact / path).is_within(artifact) and sha256(data := file.read()) == expected:
                return data
        raise SupervoxError(
            f"{artifact / path} is missing or damaged. Get another copy or, for a store of your own, "
            "run `supervox store verify --repair` and then this again"
        )

    @contextmanager
    def _reporting(self, action: str, store: Location | None = None) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SupervoxError(f"Cannot {action} the store {store or self.location}: {cause(error)}") from None


def _record(key: str, digest: Digest) -> bytes:
    """The checksum covers the key, so that a record is void under any other."""
    return f"{digest} {sha256(f'{key} {digest}'.encode())}\n".encode()


def locate(url: Url) -> tuple[Location, Digest] | None:
    """Split an artifact's URL into its store and its digest."""
    location = Location.of(url)
    if match := re.search(r"(?:(?<=://)|^|(?<!:/)/)artifacts/([0-9a-f]{64})/?(?=::|\?|$)", location.url):
        return Location(location.url[: match.start()] + location.url[match.end() :]), Digest(match[1])
    return None
