"""Checking every byte of artifacts against their digests."""

from collections.abc import Iterable
from typing import NamedTuple

from supervox.hashing import sha256
from supervox.storage.files import Location, cause
from supervox.storage.overlap import overlapped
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
    folder, home = f"artifacts/{digest}", store.home_of(digest)
    if problem := _problem(home / folder, ROOT, digest):
        return [Fault(digest, f"{folder}/{ROOT}", problem)]
    files = store.header(digest).files
    problems = {path: _problem(home / folder, path, expected, files.values()) for path, expected in files.items()}
    return [Fault(digest, f"{folder}/{path}", problem) for path, problem in problems.items() if problem]


def verify_artifacts(store: Store, roots: Iterable[Digest]) -> list[Fault]:
    """These and all that they need."""
    faults: list[Fault] = []

    def check(digest: Digest) -> list[Digest]:
        faults.extend(found := faults_of(store, digest))
        hidden = any(each.path.endswith(f"{digest}/{ROOT}") or "/digest/" in each.path for each in found)
        return [] if hidden else needs(store, digest)

    walk(roots, check, _AT_ONCE)
    return sorted(faults)


def verify_package(package: Package) -> list[Fault]:
    faults = verify_artifacts(store := Store(package.home), [package.root])
    readable = not any(fault.artifact == package.root for fault in faults)
    expected = readable and store.header(package.root).summary.get("card_sha256")
    if expected and (problem := _problem(package.home, CARD, expected)):
        faults.append(Fault(None, CARD, problem))
    return faults


def verify_store(inventory: Inventory) -> list[Fault]:
    """An artifact that has neither a root nor a record was never finished, and does no harm."""
    digests = sorted({*inventory.finished, *filter(None, inventory.records.values())})
    found = overlapped(lambda digest: faults_of(inventory.store, digest), digests, _AT_ONCE)
    records = [Fault(None, f"records/{key}", "altered") for key, digest in inventory.records.items() if not digest]
    return [*(fault for each in found for fault in each), *records]


def _problem(folder: Location, path: str, expected: str, siblings: Iterable[str] = ()) -> str:
    if not (file := folder / path).is_within(folder):
        return "a link to a file elsewhere"
    try:
        found = sha256(file.read())
    except FileNotFoundError:
        return "missing"
    except OSError as error:
        return f"unreadable: {cause(error)}"
    return "" if found == expected else "swapped with another file" if found in siblings else "truncated or altered"
