"""Reading and writing artifacts, and the records that map computations to them.

Nothing is locked. An artifact's root metadata is written after its chunks, and its record after
that, so whatever a record leads to is whole.
"""

import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from fsspec.implementations.local import LocalFileSystem

from supervox.arrays import Array
from supervox.corpus.files import Location, cause
from supervox.errors import SupervoxError
from supervox.hashing import sha256
from supervox.store.cache import remembered
from supervox.store.encoding import ROOT, decode, encode
from supervox.store.kinds import KINDS
from supervox.store.schema import Kind

FORMAT = 1


class Digest(str):
    """The name of an artifact."""

    __slots__ = ()

    def __new__(cls, text: str) -> Self:
        if not re.fullmatch("[0-9a-f]{64}", text):
            raise ValueError(f"{text!r} is not a digest")
        return super().__new__(cls, text)


@dataclass(frozen=True, eq=False)
class Header:
    """An artifact's root metadata, checked against its name."""

    location: Location
    attributes: dict[str, Any]
    arrays: dict[str, Any]

    @property
    def kind(self) -> Kind:
        return KINDS[self.attributes["kind"]]

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.attributes["settings"])

    @property
    def summary(self) -> dict[str, Any]:
        return dict(self.attributes["summary"])

    @property
    def parents(self) -> dict[str, Digest]:
        """The artifacts that this one took whole, by the part that they played."""
        return {role: Digest(text) for role, text in self.attributes["parents"].items() if isinstance(text, str)}


@dataclass(frozen=True)
class Store:
    location: Location
    others: tuple[Location, ...] = ()
    """Stores that are read for artifacts which this one lacks, and never written."""
    visit: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Scopes the cache, so that each run checks for itself what is stored."""

    def put(self, kind: Kind, arrays: dict[str, Array], attributes: Mapping[str, Any]) -> Digest:
        root, files = encode(kind, arrays, {"supervox_format": FORMAT, "kind": kind.name, **attributes})
        digest = Digest(sha256(root))
        self.write({f"artifacts/{digest}/{path}": data for path, data in files.items()})
        self.write({f"artifacts/{digest}/{ROOT}": root})
        return digest

    def record(self, key: str, digest: Digest) -> None:
        self.write({f"records/{key}": digest.encode()})

    def find(self, key: str) -> Digest | None:
        """What the computation with this key gave, if that is still here."""
        with self._reporting("read"), suppress(FileNotFoundError, ValueError):
            digest = Digest((self.location / f"records/{key}").read().decode())
            if sha256((self.location / f"artifacts/{digest}/{ROOT}").read()) == digest:
                return digest
        return None

    def header(self, digest: Digest) -> Header:
        places = [store / f"artifacts/{digest}" for store in (self.location, *self.others)]
        place = next((each for each in places[:-1] if (each / ROOT).exists()), places[-1])
        root = json.loads(self._verified(place, ROOT, digest))
        if (found := root["attributes"].get("supervox_format")) != FORMAT:
            raise SupervoxError(
                f"{place} has format {found}, and this supervox reads format {FORMAT}. Upgrade supervox"
            )
        return Header(place, root["attributes"], root["consolidated_metadata"]["metadata"])

    def read(self, digest: Digest, names: Iterable[str] | None = None) -> dict[str, Array]:
        """An artifact's arrays, read-only, with every byte checked."""
        header = self.header(digest)

        def fetch(name: str) -> Array:
            chunks = {
                path.removeprefix(f"{name}/"): self._verified(header.location, path, expected)
                for path, expected in header.attributes["files"].items()
                if re.fullmatch(rf"{name}/c(/\d+)+", path)
            }
            return decode(header.arrays[name], chunks)

        names = [variable.name for variable in header.kind.variables] if names is None else names
        return {name: remembered((self.visit, digest, name), partial(fetch, name)) for name in names}

    def write(self, files: Mapping[str, bytes | memoryview]) -> None:
        """Put files by their path in the store. A reader sees all of a file or none."""
        system, root = self.location.open_file_system()
        with self._reporting("write to"):
            if isinstance(system, LocalFileSystem):
                for path, data in files.items():
                    _replace(Path(root, path), data)
            else:
                system.pipe({f"{root}/{path}": bytes(data) for path, data in files.items()})

    def _verified(self, artifact: Location, path: str, expected: str) -> bytes:
        with self._reporting("read"), suppress(FileNotFoundError):
            if sha256(data := (artifact / path).read()) == expected:
                return data
        raise SupervoxError(f"{artifact / path} is missing or damaged. Delete {artifact} and run again to rebuild it")

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SupervoxError(f"Cannot {action} the store {self.location}: {cause(error)}") from None


def locate(url: str | os.PathLike[str]) -> tuple[Location, Digest] | None:
    """Split an artifact's URL into its store and its digest."""
    location = Location.of(url)
    if match := re.search(r"(?:^|/)artifacts/([0-9a-f]{64})/?(?=::|$)", location.url):
        return Location(location.url[: match.start()] + location.url[match.end() :]), Digest(match[1])
    return None


def _replace(path: Path, data: bytes | memoryview) -> None:
    """Give a disk the all-or-nothing put that object stores have."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        unfinished.write_bytes(data)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
