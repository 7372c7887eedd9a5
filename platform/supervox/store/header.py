"""An artifact's name, and what its root metadata says."""

import json
import math
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Any, Self

from supervox.errors import SupervoxError
from supervox.storage import Location
from supervox.store.encoding import ROOT, chunk_count, chunk_names
from supervox.store.kinds import KINDS, find_kind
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

    @cached_property
    def files(self) -> dict[str, str]:
        """The digest of each file but the root. Paths come from the arrays, so none can lead out of the group."""
        paths = (f"{name}/{path}" for name in sorted(self.arrays) for path in (*chunk_names(self.arrays[name]), ROOT))
        return {path: self.attributes["files"][path] for path in paths}

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return sum(4 * math.prod(array["shape"]) for array in self.arrays.values())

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

    @property
    def needs(self) -> dict[str, Digest]:
        """The parents without which it cannot be used."""
        patterns = self.kind.needs
        return {role: each for role, each in self.parents.items() if any(fnmatchcase(role, name) for name in patterns)}

    def check(self) -> None:
        """Anyone can write a root whose digest is its name, so its claims are held against the schema."""
        expected = {
            each.name: (each.dtype.replace("str", "string"), list(each.dimensions)) for each in self.kind.variables
        }
        found = {name: (each["data_type"], each["dimension_names"]) for name, each in self.arrays.items()}
        chunks = sum(chunk_count(each) + 1 for each in self.arrays.values())
        listed = self.attributes["files"]
        if found != expected or chunks != len(listed) or self.files != listed:
            raise ValueError


@lru_cache(256)
def read_header(place: Location, data: bytes) -> Header:
    try:
        root = json.loads(data)
        if (found := root["attributes"]["supervox_format"]) != FORMAT:
            raise SupervoxError(
                f"{place} has format {found}, and this supervox reads format {FORMAT}. Upgrade supervox"
            )
        if find_kind(kind := root["attributes"]["kind"]) is None:
            raise SupervoxError(
                f"{place} is of the kind {kind}, which this supervox does not know. "
                f"Install the plug-in {kind.partition('.')[0]}, or upgrade supervox"
            )
        header = Header(place, root["attributes"], root["consolidated_metadata"]["metadata"])
        header.check()
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
        raise SupervoxError(f"{place} is not a valid supervox artifact") from None
    return header
