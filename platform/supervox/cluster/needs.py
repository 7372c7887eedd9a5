"""What a worker elsewhere must have before it computes: the driver's software, and the same files."""

import socket
import sys
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Self

from supervox.errors import SupervoxError
from supervox.hashing import sha256
from supervox.storage.files import Location, cause

_MAX_SAMPLES = 16
_ROOT_DEPTH = 4  # far enough down a path to tell mounts and buckets apart

_met: set[str] = set()


@cache
def software() -> str:
    """The source's digest stands for supervox's version, which two checkouts would share."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    source = sha256(b"".join(file.read_bytes() for file in files))[:8]
    return f"supervox {source}, Dask {version('distributed')}, Python {sys.version_info[0]}.{sys.version_info[1]}"


def other_software(who: str, found: object, wanted: str) -> SupervoxError:
    has = f"runs {found}" if isinstance(found, str) else f"cannot load supervox ({found})"
    return SupervoxError(f"{who} {has}, but the driver runs {wanted}. Install the same versions everywhere")


@dataclass(frozen=True)
class Needs:
    """Travels with every task, so that a worker which joins late is checked as well. Each checks it once."""

    software: str
    places: tuple[tuple[str, Location], ...] = ()
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def adding(self, places: Iterable[tuple[str, Location]]) -> Self:
        known = dict(self.places) | dict(places)
        return (
            self if len(known) == len(self.places) else replace(self, places=(*known.items(),), token=uuid.uuid4().hex)
        )

    def check(self) -> None:
        if self.token in _met:
            return
        worker = f"The worker on {socket.gethostname()}"
        if software() != self.software:
            raise other_software(worker, software(), self.software)
        for name, location in self.places:
            if fault := _fault(location):
                remedy = (
                    "Give the workers its endpoint and credentials in their own environment"
                    if "://" in location.url
                    else "Use a folder that every node mounts at the same path, or an object store"
                )
                raise SupervoxError(f"{worker} does not see {name} as the driver does ({fault}). {remedy}")
        _met.add(self.token)


def sample(locations: Iterable[Location]) -> list[Location]:
    """A file from each of a few roots. One that the driver lacks too is a bad session, and not the worker's fault."""
    roots = {tuple(each.url.split("/")[:-1][:_ROOT_DEPTH]): each for each in locations}
    return [each for each in list(roots.values())[:_MAX_SAMPLES] if not _fault(each)]


def _fault(location: Location) -> str:
    try:
        return "" if location.exists() else "it finds nothing there"
    except OSError as error:
        return cause(error)
    except SupervoxError as error:
        return str(error)
