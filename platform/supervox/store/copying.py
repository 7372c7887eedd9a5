"""Copying artifacts between any two file systems. Each is read back, and a repeat skips those that are whole."""

from collections.abc import Collection
from typing import NamedTuple

from supervox.errors import SupervoxError
from supervox.storage import Location, overlapped
from supervox.store.encoding import ROOT
from supervox.store.lineage import ancestry
from supervox.store.package import CARD, POINTER, Package, draft, find_package, is_zip, pointer_to, write_zip
from supervox.store.store import Digest, Store
from supervox.store.verification import faults_of


class Copied(NamedTuple):
    artifacts: int
    already_there: int
    bytes: int


def copy_artifacts(source: Store, target: Store, digests: Collection[Digest]) -> Copied:
    def copy(digest: Digest) -> int:
        if not faults_of(target, digest):
            return 0
        header = source.header(digest)
        size = 0
        for path, expected in (*header.files.items(), (ROOT, digest)):
            data = source.verified(header.location, path, expected)
            size += len(data)
            target.write({f"artifacts/{digest}/{path}": data})
        if faults := faults_of(target, digest):
            raise SupervoxError(f"{target.location / faults[0].path} is {faults[0].problem} after copying. Copy again")
        return size

    sizes = overlapped(copy, list(digests), at_once=4)
    return Copied(len(sizes), sizes.count(0), sum(sizes))


def copy_package(package: Package, target: Location) -> Copied:
    """Copy a package to a folder or a zip file. Packages never change, so it must be free or hold this very one."""
    found = find_package(target)
    if (found and found.root != package.root) or (not found and is_zip(target) and target.exists()):
        raise SupervoxError(f"{target} holds something else, and others may be using it. Choose a new place")
    if is_zip(target):
        with draft() as folder:
            copied = copy_package(package, folder.location)
            write_zip(folder.location, target)
        return copied
    source = Store(package.home)
    store = Store(target)
    copied = copy_artifacts(source, store, ancestry(source, [package.root], needed_only=True))
    store.write({POINTER: pointer_to(package.root)})
    if expected := source.header(package.root).summary.get("card_sha256"):
        store.write({CARD: source.verified(package.home, CARD, expected)})
    return copied
