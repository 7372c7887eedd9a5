"""Checking every byte of artifacts against their digests."""

from collections.abc import Iterable
from typing import NamedTuple

from supervox.hashing import sha256
from supervox.storage import Location, cause, overlapped
from supervox.store.encoding import ROOT
from supervox.store.inventory import Inventory
from supervox.store.lineage import needs, walk
from supervox.store.package import CARD, Package
from supervox.store.store import Digest, Store

_AT_ONCE = 4  # artifacts, each with a chunk in memory


class Fault(NamedTuple):
    artifact: Digest | None
    path: str  # within the store
    problem: str


def faults_of(store: Store, digest: Digest) -> list[Fault]:
    folder = f"artifacts/{digest}"
    location = store.home_of(digest) / folder
    if problem := _problem(location, ROOT, digest):
        return [Fault(digest, f"{folder}/{ROOT}", problem)]
    files = store.header(digest).files
    problems = {path: _problem(location, path, expected, files.values()) for path, expected in files.items()}
    return [Fault(digest, f"{folder}/{path}", problem) for path, problem in problems.items() if problem]


def verify_artifacts(store: Store, roots: Iterable[Digest]) -> list[Fault]:
    """The faults of these artifacts, and of all that they need."""
    faults: list[Fault] = []

    def check(digest: Digest) -> list[Digest]:
        found = faults_of(store, digest)
        faults.extend(found)
        hidden = any(fault.path.endswith(f"{digest}/{ROOT}") or "/digest/" in fault.path for fault in found)
        return [] if hidden else needs(store, digest)

    walk(roots, check, _AT_ONCE)
    return sorted(faults)


def verify_package(package: Package) -> list[Fault]:
    store = Store(package.home)
    faults = verify_artifacts(store, [package.root])
    readable = not any(fault.artifact == package.root for fault in faults)
    expected = readable and store.header(package.root).summary.get("card_sha256")
    if expected and (problem := _problem(package.home, CARD, expected)):
        faults.append(Fault(None, CARD, problem))
    return faults


def verify_store(inventory: Inventory) -> list[Fault]:
    """The faults of all artifacts and records. One with neither a root nor a record is unfinished, and harmless."""
    digests = sorted({*inventory.finished, *filter(None, inventory.records.values())})
    found = overlapped(lambda digest: faults_of(inventory.store, digest), digests, _AT_ONCE)
    records = [Fault(None, f"records/{key}", "altered") for key, digest in inventory.records.items() if not digest]
    return [*(fault for faults in found for fault in faults), *records]


def _problem(folder: Location, path: str, expected: str, siblings: Iterable[str] = ()) -> str:
    file = folder / path
    if not file.is_within(folder):
        return "a link to a file elsewhere"
    try:
        found = sha256(file.read())
    except FileNotFoundError:
        return "missing"
    except OSError as error:
        return f"unreadable: {cause(error)}"
    return "" if found == expected else "swapped with another file" if found in siblings else "truncated or altered"
