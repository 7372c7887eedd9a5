"""A run's claim on the artifacts that it uses. It lapses unless renewed, so a killed run holds nothing."""

import json
import threading
import time
from contextlib import suppress
from typing import Self

from supervox.errors import SupervoxError
from supervox.store.store import Digest, Store


class Lease:
    def __init__(self, store: Store, seconds: float = 900) -> None:
        self._store = store
        self._seconds = seconds
        self._path = f"leases/{store.visit}.json"
        self._held: set[Digest] = set()
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def hold(self, digest: Digest) -> Digest:
        self._held.add(digest)
        return digest

    def __enter__(self) -> Self:
        self._renew()  # also shows, before any computing, that the store takes writes
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._renewer.join(timeout=5)
        if not self._renewer.is_alive():  # otherwise the store is away, and the claim lapses anyway
            system, path = (self._store.location / self._path).open_file_system()
            with suppress(Exception):  # one try, whatever its driver raises
                system.rm_file(path)

    def _keep_renewing(self) -> None:
        """Renew soon after the claim grows, so that `gc` sees that. A long claim is written less often."""
        while not self._ended.wait(min(self._seconds / 30, 1 + self._written / 5000)):
            if len(self._held) > self._written or time.monotonic() > self._due:
                with suppress(SupervoxError):  # the run's own writes will report a failing store
                    self._renew()

    def _renew(self) -> None:
        self._written = len(self._held)
        self._due = time.monotonic() + self._seconds / 30
        claim = {"expires": time.time() + self._seconds, "artifacts": sorted(self._held.copy())}
        self._store.write({self._path: json.dumps(claim).encode()})
