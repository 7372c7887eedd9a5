"""A package: one root artifact with all that it needs, in a folder or a zip file. It can be read without listing."""

import json
import mmap
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from supervox.errors import SupervoxError
from supervox.storage import Location, cause
from supervox.store.store import Digest, Store

POINTER = "supervox.json"
CARD = "CARD.txt"


class Package(NamedTuple):
    home: Location
    root: Digest


def pointer_to(root: Digest) -> bytes:
    return json.dumps({"root": root}).encode() + b"\n"


def is_zip(location: Location) -> bool:
    return str(location).lower().endswith(".zip")


def inside(location: Location) -> Location:
    """The folder that a location is, or that it holds as a zip file."""
    return Location(f"zip://::{location.url}", location.options) if is_zip(location) else location


def find_package(location: Location) -> Package | None:
    """The package in a folder or a zip file, or None if it holds none. A damaged one raises."""
    home = inside(location)
    try:
        data = (home / POINTER).read()
        root = Digest(json.loads(data)["root"])
        if data == pointer_to(root):
            return Package(home, root)
    except (FileNotFoundError, NotADirectoryError):
        if not (home / CARD).exists():
            return None
    except OSError as error:
        raise SupervoxError(f"{location}: {cause(error)}") from None
    except (ValueError, KeyError, TypeError):
        pass
    raise SupervoxError(f"{home / POINTER} is missing or damaged. Get another copy")


@contextmanager
def draft() -> Iterator[Store]:
    with tempfile.TemporaryDirectory(prefix="supervox-") as folder:
        yield Store(Location.of(folder))


def write_zip(folder: Location, target: Location) -> None:
    """Pack a folder into a zip file, which is replaced whole or not at all."""
    try:
        with tempfile.TemporaryFile() as file:
            with zipfile.ZipFile(file, "w") as archive:
                for path in folder.files():
                    archive.write(Path(folder.url, path), path)
            file.flush()
            with mmap.mmap(file.fileno(), 0) as data, memoryview(data) as view:
                target.write(view)
    except OSError as error:
        raise SupervoxError(f"Cannot write {target}: {cause(error)}") from None
