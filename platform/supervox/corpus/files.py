"""Where a file is, on any fsspec file system."""

import errno
import os
import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

import fsspec

from supervox.errors import SupervoxError

_CHANGE_MARKS = ("mtime", "ETag", "etag", "LastModified", "Last-Modified", "last_modified", "updated", "generation")
_OTHER_MARKS = ("size", "created", "ino")  # a copy that keeps the modification time changes these


@dataclass(frozen=True)
class Location:
    url: str
    options: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)

    @classmethod
    def of(cls, url: str | os.PathLike[str]) -> "Location":
        """A URL as it is, or a path made absolute, since workers have their own current folder."""
        text = os.fspath(url)
        return cls(text if "://" in text else os.path.abspath(os.path.expanduser(text)))

    def __str__(self) -> str:
        """The URL without any password or signature in it."""
        if "://" not in self.url:
            return self.url
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", self.url)

    def __truediv__(self, path: str) -> "Location":
        if "://" in path or os.path.isabs(path):
            return Location(path, self.options)
        inner, chained, outer = self.url.partition("::") if "://" in self.url else (self.url, "", "")
        protocol, separator, folder = inner.rpartition("://")
        joined = posixpath.join(folder, path)
        # Object stores know no "..", while on a disk it may follow a link.
        joined = posixpath.normpath(joined) if protocol else joined
        return Location(protocol + separator + joined + chained + outer, self.options)

    @property
    def parent(self) -> "Location":
        return self / ".." if "://" in self.url else Location(os.path.dirname(self.url), self.options)

    def resolved(self) -> "Location":
        """One spelling for a file that several paths lead to."""
        return self if "://" in self.url else Location(os.path.realpath(self.url), self.options)

    def open_file_system(self) -> tuple[fsspec.AbstractFileSystem, str]:
        if "://" not in self.url:
            return fsspec.filesystem("file"), self.url
        try:
            system, path = fsspec.url_to_fs(self.url, **self.options)
        except (ImportError, ValueError) as error:
            raise SupervoxError(f"Cannot open {self}: {error}") from None
        return system, path

    def exists(self) -> bool:
        system, path = self.open_file_system()
        return bool(system.exists(path))

    def read(self) -> bytes:
        system, path = self.open_file_system()
        return bytes(system.cat_file(path))

    def state(self) -> tuple[int, str | None]:
        """The size, and text that changes when the file does: None if its storage gives no sign."""
        system, path = self.open_file_system()
        info = system.info(path)
        if info.get("islink"):
            info = system.info(os.path.realpath(path))
        if info["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, "a folder, not a file")
        if not any(info.get(mark) for mark in _CHANGE_MARKS):
            return info["size"] or 0, None
        return info["size"] or 0, repr([self.url, *(str(info.get(mark)) for mark in _CHANGE_MARKS + _OTHER_MARKS)])


def cause(error: OSError) -> str:
    """What went wrong with a file, without its location."""
    if isinstance(error, FileNotFoundError):
        return "no such file"
    return (error.strerror or type(error).__name__).lower()
