"""Where a file is, on any fsspec file system or in an archive, and every request that is made of it.

A request raises OSError for a fault of that file, and StorageError if its storage fails for good.
"""

import errno
import io
import math
import os
import posixpath
import re
import stat
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import fsspec

from supervox.storage import faults
from supervox.storage.archives import Archive, normalised_name
from supervox.storage.drivers import file_system
from supervox.storage.faults import cause
from supervox.storage.ranges import Ranges

type Url = str | os.PathLike[str]

__all__ = ["Entry", "Location", "State", "cause"]

_CHANGE_MARKS = ("ETag", "etag", "generation", "mtime", "LastModified", "Last-Modified", "last_modified", "updated")
_IN_ARCHIVE = re.compile(r"(?P<kind>zip|tar)://(?P<member>.*?)::(?P<archive>.+)", re.DOTALL)
_URL = re.compile(r"(.*?://)(.*?)((?:::(?![^\[]*\]).*)?)", re.DOTALL)  # protocol, path, and what holds it
_CREDENTIALS = re.compile(r"(?<=://)(?:[^/]*@|[^/:@]+:(?!\d+/|:)[^@:]*@)")  # a password may hold a slash
_ARCHIVE_SECONDS = 5  # for which a remote archive is taken to be unchanged

_archives_lock = threading.RLock()


class State(NamedTuple):
    size: int  # 0 if the storage does not say
    version: str | None
    """Text that changes when the file does: None if its storage gives no sign."""


class Entry(NamedTuple):
    size: int
    modified: float  # as `time.time`; infinite if the storage does not say


@dataclass(frozen=True)
class Location:
    url: str
    options: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)

    @classmethod
    def of(cls, url: str | os.PathLike[str]) -> "Location":
        """A URL as it is, or a path made absolute, since workers have their own current folder."""
        text = os.fspath(url)
        if inside := _IN_ARCHIVE.fullmatch(text):
            return cls(f"{inside['kind']}://{inside['member']}::{cls.of(inside['archive']).url}")
        return cls(text if "://" in text else os.path.abspath(os.path.expanduser(text)))

    def __str__(self) -> str:
        """The URL without any password or signature in it."""
        return re.sub(r"\?.*", "", _CREDENTIALS.sub("", self.url)) if "://" in self.url else self.url

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.url, self.options, self.origin in faults.answered)

    def __truediv__(self, path: str) -> "Location":
        if inside := _IN_ARCHIVE.fullmatch(path):
            return Location(f"{inside['kind']}://{inside['member']}::{(self / inside['archive']).url}", self.options)
        if "://" in path or os.path.isabs(path):
            return Location(path, self.options)
        if (parts := _URL.fullmatch(self.url)) is None:
            return Location(posixpath.join(self.url, path), self.options)  # on a disk, ".." may follow a link
        protocol, folder, rest = parts.groups()
        if protocol in ("http://", "https://"):
            folder, mark, query = folder.partition("?")  # a folder's token opens its files too
            path = path.replace("#", "%23")
            rest = rest if "?" in path else mark + query + rest
        return Location(protocol + posixpath.normpath(posixpath.join(folder, path)) + rest, self.options)

    @property
    def name(self) -> str:
        """The last part of its path; within an archive, the member's."""
        return posixpath.basename(self._inside["member"] if self._inside else str(self))

    @property
    def parent(self) -> "Location":
        return self / ".." if "://" in self.url else Location(os.path.dirname(self.url), self.options)

    @property
    def origin(self) -> str:
        """The server or bucket; empty for a disk."""
        if "://" not in self.url or self.url.startswith("file://"):
            return ""
        if inside := self._inside:
            return Location(inside["archive"]).origin
        return "/".join(str(self).split("/")[:3])

    def resolved(self) -> "Location":
        """One spelling for a file that several paths lead to."""
        return self if "://" in self.url else Location(os.path.realpath(self.url), self.options)

    def is_within(self, folder: "Location") -> bool:
        """Whether the file is really in the folder, which a link on a disk can lead out of."""
        return bool(self.origin or self._inside) or self._path.resolve().is_relative_to(folder._path.resolve())

    def open_file_system(self) -> tuple[fsspec.AbstractFileSystem, str]:
        if "://" not in self.url:
            return fsspec.filesystem("file"), self.url
        return self._patiently(lambda: file_system(self.url, self.options, self))

    def request[T](self, action: Callable[[fsspec.AbstractFileSystem, str], T]) -> T:
        """Call the driver with this location's path, again if the fault may pass."""
        system, path = self.open_file_system()
        try:
            result = self._patiently(lambda: action(system, path))
        except OSError:  # an answer too
            faults.answered.add(self.origin)
            raise
        faults.answered.add(self.origin)
        return result

    def exists(self) -> bool:
        try:
            self.state()
        except IsADirectoryError:
            return True
        except OSError as error:
            if isinstance(error, FileNotFoundError | NotADirectoryError) or error.errno == errno.ENAMETOOLONG:
                return False
            raise faults.StorageError(f"{self}: {cause(error)}") from None
        return True

    def state(self) -> State:
        if inside := self._inside:
            archive, version = self._archive(inside)
            return State(archive.member(inside["member"]).size, version and repr([inside["member"], version]))
        if self.origin:
            return self._state_from(self.request(lambda system, path: system.info(path)))
        found = self._patiently(self._path.stat)
        if not stat.S_ISREG(found.st_mode):
            raise IsADirectoryError(errno.EISDIR, "a folder, not a file")
        # A copy that keeps the modification time changes the others.
        return State(found.st_size, repr([self.url, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino]))

    def listed(self) -> dict["Location", State]:
        """The files directly in this folder of an object store, at a thousand to the request."""
        entries = self.request(lambda system, path: system.ls(path, detail=True))
        files = {self / posixpath.basename(entry["name"]): entry for entry in entries if entry["type"] == "file"}
        return {file: file._state_from(entry) for file, entry in files.items()}

    def files(self) -> list[str]:
        """The paths of all files below this folder, relative to it and sorted."""
        if inside := self._inside:
            folder = normalised_name(inside["member"])
            names = list(self._archive(inside)[0].members)
        elif self.origin:
            folder, names = self.request(lambda system, path: (path, system.find(path)))
        else:
            return sorted(_walk(self._path))
        prefix = folder and folder.rstrip("/") + "/"
        return sorted(name.removeprefix(prefix) for name in names if name.startswith(prefix) and name != prefix)

    def entries(self) -> dict[str, Entry]:
        """The size and time of every file below this folder, following no link. An absent folder has none."""
        if self._inside:
            return {path: Entry((self / path).state().size, math.inf) for path in self.files()}
        folder, found = self.request(lambda system, path: (path.rstrip("/") + "/", system.find(path, detail=True)))
        return {path.removeprefix(folder): _entry(info) for path, info in found.items() if path.startswith(folder)}

    def remove(self, folders: int = 0) -> None:
        """Remove the file if it is there, and up to so many folders above it that this leaves empty."""
        with suppress(FileNotFoundError):
            self.request(lambda system, path: system.rm_file(path))
        with suppress(OSError):
            for folder in () if self.origin else self._path.parents[:folders]:
                folder.rmdir()

    def read(self) -> bytes:
        if inside := self._inside:
            return self._archive(inside)[0].read(inside["member"])
        if self.origin:
            return bytes(self.request(lambda system, path: system.cat_file(path)))
        return self._patiently(self._path.read_bytes)

    def open(self, block: int = 8 << 20, size: int | None = None) -> BinaryIO:
        """A seekable file, fetched `block` bytes at a time if it is remote. A known `size` saves a request."""
        if self._inside:
            return io.BytesIO(self.read())
        if self.origin:
            return io.BufferedReader(self._ranges(size), block)
        return self._patiently(lambda: self._path.open("rb"))

    def write(self, data: bytes | memoryview) -> None:
        """Write the file so that a reader sees all of it or none."""

        def put(system: fsspec.AbstractFileSystem, path: str) -> None:
            if not system.async_impl:  # object stores have no folders
                system.makedirs(posixpath.dirname(path), exist_ok=True)
            system.pipe_file(path, bytes(data))

        if self._inside:
            raise OSError(errno.EROFS, "an archive is only read")
        return self.request(put) if self.origin else self._patiently(lambda: _replace(self._path, data))

    @property
    def _path(self) -> Path:
        return Path(self.open_file_system()[1] if "://" in self.url else self.url)

    @property
    def _inside(self) -> re.Match[str] | None:
        return _IN_ARCHIVE.fullmatch(self.url)

    def _archive(self, inside: re.Match[str]) -> tuple[Archive, str | None]:
        """The archive that holds this file, and its version."""
        file = Location(inside["archive"], self.options)
        with _archives_lock:
            state = _recent_state(file, time.monotonic() // _ARCHIVE_SECONDS) if file.origin else file.state()
            return _indexed(inside["kind"], file, state), state.version

    def _patiently[T](self, request: Callable[[], T]) -> T:
        return faults.patiently(request, self.origin, self, self._secrets())

    def _secrets(self) -> Iterator[object]:
        yield from re.split("[:@]", "".join(_CREDENTIALS.findall(self.url)))
        yield from self.url.partition("?")[2].split("&")
        yield from _leaves(self.options)

    def _state_from(self, info: dict[str, Any]) -> State:
        if info["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, "a folder, not a file")
        # Only the best sign, since a listing and a single request word the others differently.
        mark = next((str(info[name]) for name in _CHANGE_MARKS if info.get(name)), None)
        return State(info["size"] or 0, mark and repr([self.url, info["size"], mark]))

    def _ranges(self, size: int | None = None) -> Ranges:
        if self._inside or not (size := size or self.state().size):
            data = self.read()
            return Ranges(lambda start, end: data[start:end], len(data))
        return Ranges(
            lambda start, end: self.request(lambda system, path: system.cat_file(path, start=start, end=end)), size
        )


def _leaves(options: dict[str, Any]) -> Iterator[object]:
    for value in options.values():
        yield from _leaves(value) if isinstance(value, dict) else [value]


def _entry(info: dict[str, Any]) -> Entry:
    moment = next(
        (info[name] for name in ("mtime", "LastModified", "last_modified", "created") if info.get(name)), math.inf
    )
    return Entry(info["size"], moment.timestamp() if isinstance(moment, datetime) else float(moment))


def _received(url: str, options: dict[str, Any], answered: bool) -> Location:
    """A worker that starts during an outage waits for storage that the driver has reached."""
    location = Location(url, options)
    if answered:
        faults.answered.add(location.origin)
    return location


@lru_cache(256)
def _recent_state(location: Location, _period: float) -> State:
    return location.state()


@lru_cache(256)
def _indexed(kind: str, location: Location, state: State) -> Archive:
    return Archive(kind, lambda: location._ranges(state.size))


def _walk(folder: Path, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Corpora are often trees of links, so these are followed. `os.walk` would follow them in a circle too."""
    if (real := folder.resolve()) not in above:
        for entry in list(os.scandir(folder)):
            path = prefix + entry.name
            yield from _walk(Path(entry.path), f"{path}/", (*above, real)) if entry.is_dir() else [path]


def _replace(path: Path, data: bytes | memoryview) -> None:
    """Give a disk the all-or-nothing put that object stores have."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        unfinished.write_bytes(data)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
