"""Finding the artifacts that nothing needs any more."""

import time
from collections.abc import Collection

from supervox.store.inventory import Inventory, leases
from supervox.store.kinds import FILES
from supervox.store.lineage import ancestry
from supervox.store.package import find_package
from supervox.store.store import Digest, Store


def unused(inventory: Inventory, reader: Store, kept: Collection[Digest], recent_seconds: float) -> list[Digest]:
    """All but the `kept`, the leased and the recent, with their ancestors. `reader` also finds those in other stores.

    The digests of audio files stay too: they are small, and without them every file would be read again.
    """
    since = time.time() - recent_seconds
    recent = {
        digest for digest, files in inventory.files.items() if max(file.modified for file in files.values()) > since
    }
    published = [package.root] if (package := find_package(inventory.store.location)) else []
    spared = set(ancestry(reader, [*kept, *published], lenient=True))
    # Leases are read last, so that a run which began meanwhile is seen.
    active = recent.union(*(claim or () for claim in leases(inventory.store).values()))
    spared |= active | set(ancestry(inventory.store, active.intersection(inventory.finished) - spared, lenient=True))
    spared |= {digest for digest in set(inventory.finished) - spared if inventory.store.header(digest).kind is FILES}
    return sorted(inventory.files.keys() - spared)
