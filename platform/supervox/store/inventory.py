"""What lies in a store, from one listing. Files that are not supervox's are passed over."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from supervox.errors import SupervoxError
from supervox.storage import Entry, cause, overlapped
from supervox.store.encoding import ROOT
from supervox.store.store import Digest, Store

_PARTIAL = r"\.[0-9a-f]{32}\.partial"
_IN_ARTIFACT = re.compile(rf"artifacts/([0-9a-f]{{64}})/((?:\w+/)?zarr\.json|\w+/c(?:/\d+)+|(?:\w+/)*{_PARTIAL})")
_RECORD = re.compile("records/([0-9a-f]{64})")
_LEASE = re.compile(r"leases/[0-9a-f]{32}\.json")


@dataclass(frozen=True, eq=False)
class Inventory:
    store: Store
    files: dict[Digest, dict[str, Entry]] = field(default_factory=lambda: defaultdict(dict))
    keys: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, store: Store) -> Self:
        found = cls(store)
        for path, entry in _entries(store, "artifacts", "records").items():
            if match := _IN_ARTIFACT.fullmatch(path):
                found.files[Digest(match[1])][match[2]] = entry
            elif match := _RECORD.fullmatch(path):
                found.keys.append(match[1])
        if not (found.files or found.keys or _entries(store, "leases") or (store.location / "artifacts").exists()):
            raise SupervoxError(f"{store.location} is not a store, or cannot be listed")
        return found

    @property
    def finished(self) -> list[Digest]:
        return sorted(digest for digest, files in self.files.items() if ROOT in files)

    @cached_property
    def records(self) -> dict[str, Digest | None]:
        """The artifact that each key's record names, or None where the record is damaged."""
        return dict(zip(self.keys, overlapped(self.store.recorded, self.keys), strict=True))

    def size(self, digest: Digest) -> int:
        return sum(entry.size for entry in self.files[digest].values())

    def drop(self, digests: Collection[Digest], keys: Collection[str] = ()) -> None:
        """Delete in the reverse of the order of writing, so that nothing half gone looks whole."""
        keys = {*keys, *(key for key, digest in self.records.items() if digest in digests)}
        paths = [f"artifacts/{digest}/{path}" for digest in digests for path in self.files.get(digest, ())]
        roots = {f"artifacts/{digest}/{ROOT}" for digest in digests}
        for batch in ([f"records/{key}" for key in keys], sorted(roots), [path for path in paths if path not in roots]):
            self.store.remove(batch)


def leases(store: Store) -> dict[str, list[Digest] | None]:
    """What each live run holds, by its lease's path; None for a lease that has lapsed."""
    found: dict[str, list[Digest] | None] = {}
    for path in filter(_LEASE.fullmatch, _entries(store, "leases")):
        try:
            with suppress(FileNotFoundError):  # its run has just ended
                claim = json.loads((store.location / path).read())
                found[path] = list(map(Digest, claim["artifacts"])) if claim["expires"] > time.time() else None
        except (OSError, ValueError, KeyError, TypeError):
            raise SupervoxError(
                f"Cannot read {store.location / path}. Delete it if no run is using the store"
            ) from None
    return found


def _entries(store: Store, *folders: str) -> dict[str, Entry]:
    try:
        return {
            f"{name}/{path}": entry for name in folders for path, entry in (store.location / name).entries().items()
        }
    except OSError as error:
        raise SupervoxError(f"Cannot list the store {store.location}: {cause(error)}") from None
