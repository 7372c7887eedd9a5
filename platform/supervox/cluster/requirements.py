"""What a worker elsewhere must have before it computes: the driver's software, and the same files."""

import socket
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from supervox.errors import SupervoxError
from supervox.hashing import sha256
from supervox.storage.files import Location, cause

_MAX_SAMPLES = 16
_ROOT_DEPTH = 4  # far enough down a path to tell mounts and buckets apart


@cache
def software() -> str:
    """The versions in this process. The source's digest stands for supervox's, which two checkouts would share."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    source = sha256(b"".join(file.read_bytes() for file in files))[:8]
    return f"supervox {source}, Dask {version('distributed')}, Python {sys.version_info[0]}.{sys.version_info[1]}"


def software_mismatch(who: str, found: object, wanted: str) -> SupervoxError:
    has = f"runs {found}" if isinstance(found, str) else f"cannot load supervox ({found})"
    return SupervoxError(f"{who} {has}, but the driver runs {wanted}. Install the same versions everywhere")


@dataclass(frozen=True)
class WorkerRequirements:
    """These travel with every task, so that a worker which joins late is checked as well."""

    software: str
    pool: str  # a token, so that each pool has its files checked anew
    files: tuple[tuple[str, Location], ...] = ()  # each with its name in a message


@cache
def check_worker(requirements: WorkerRequirements) -> None:
    """Raise unless this process meets the requirements. Once it has, they are not checked again."""
    worker = f"The worker on {socket.gethostname()}"
    if software() != requirements.software:
        raise software_mismatch(worker, software(), requirements.software)
    for name, location in requirements.files:
        if fault := _why_unreachable(location):
            remedy = (
                "Give the workers its endpoint and credentials in their own environment"
                if "://" in location.url
                else "Use a folder that every node mounts at the same path, or an object store"
            )
            raise SupervoxError(f"{worker} does not see {name} as the driver does ({fault}). {remedy}")


def sample_files(locations: Iterable[Location]) -> list[Location]:
    """A file from each of a few roots. One that the driver lacks too is a bad session, and not the worker's fault."""
    by_root = {tuple(file.url.split("/")[:-1][:_ROOT_DEPTH]): file for file in locations}
    return [file for file in list(by_root.values())[:_MAX_SAMPLES] if not _why_unreachable(file)]


def _why_unreachable(location: Location) -> str:
    try:
        return "" if location.exists() else "it finds nothing there"
    except OSError as error:
        return cause(error)
    except SupervoxError as error:
        return str(error)
