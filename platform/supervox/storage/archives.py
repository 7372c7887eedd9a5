"""Files within zip and tar archives. An archive is indexed once, and each member then takes one request.

fsspec's own readers cannot be shared between threads, and index a zip anew for each member. In a zip of 10,000 files
they take 126 ms to read one, and this takes 0.2 ms.
"""

import bz2
import errno
import gzip
import io
import lzma
import os
import posixpath
import shutil
import struct
import tarfile
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from supervox.storage.faults import StorageError
from supervox.storage.ranges import Ranges

_BLOCK = 1 << 20
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_DAMAGE = (
    zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, struct.error, EOFError,
    NotImplementedError, ValueError,
)  # fmt: skip


class Member(NamedTuple):
    size: int
    start: int
    end: int
    zipped: zipfile.ZipInfo | None = None


class Archive:
    def __init__(self, kind: str, source: Callable[[], Ranges]) -> None:
        self._kind = kind
        self._open = source
        self._lock = threading.Lock()
        self._index: dict[str, Member] | str | None = None  # text says why there is none

    @property
    def members(self) -> dict[str, Member]:
        with self._lock:
            if self._index is None:
                self._source = self._open()
                try:
                    self._index = self._index_zip() if self._kind == "zip" else self._index_tar()
                except _DAMAGE:
                    self._index = f"its archive is damaged, or not a {self._kind} file"
        if isinstance(self._index, str):
            raise OSError(errno.EIO, self._index)
        return self._index

    def member(self, name: str) -> Member:
        if (found := self.members.get(normalised_name(name))) is None:
            raise FileNotFoundError(errno.ENOENT, "no such file")
        return found

    def read(self, name: str) -> bytes:
        member = self.member(name)
        data = self._source.between(member.start, member.end)
        if member.zipped is None:
            return data
        if member.zipped.flag_bits & 1:
            raise OSError(errno.EIO, "encrypted in its archive")
        try:
            packed = io.BytesIO(data)
            packed.seek(30 + sum(struct.unpack_from("<HH", data, 26)))  # past the member's own header
            return zipfile.ZipExtFile(packed, "r", member.zipped).read()  # checks the CRC
        except _DAMAGE:
            raise OSError(errno.EIO, "damaged in its archive, or packed by an unusual method") from None

    def _index_zip(self) -> dict[str, Member]:
        with self._reading() as file, zipfile.ZipFile(file) as archive:
            entries = sorted(archive.infolist(), key=lambda entry: entry.header_offset)
            ends = [*(entry.header_offset for entry in entries[1:]), archive.start_dir]
        return {
            normalised_name(entry.filename): Member(entry.file_size, entry.header_offset, end, entry)
            for entry, end in zip(entries, ends, strict=False)
            if not entry.is_dir()
        }

    def _index_tar(self) -> dict[str, Member]:
        start = self._source.between(0, 262)
        if not start.endswith(b"ustar") and (unpacker := _UNPACKERS.get(start[:2])):
            self._unpack(unpacker)
        with self._reading() as file, tarfile.open(fileobj=file, mode="r:") as archive:
            entries = archive.getmembers()
        files = {
            normalised_name(entry.name): Member(entry.size, entry.offset_data, entry.offset_data + entry.size)
            for entry in entries
            if entry.isreg() and not entry.issparse()
        }
        links = {
            normalised_name(link.name): normalised_name(
                posixpath.join(posixpath.dirname(link.name) if link.issym() else "", link.linkname)
            )
            for link in entries
            if link.islnk() or link.issym()
        }
        return files | {name: files[target] for name, target in links.items() if target in files}

    def _unpack(self, unpacker: Callable[[Any], Any]) -> None:
        """A compressed tar can only be read from its start, so it is expanded into a file that has no name."""
        plain = tempfile.TemporaryFile()  # noqa: SIM115  it lasts as long as the archive
        weakref.finalize(self, plain.close)
        try:
            with self._reading() as file:
                shutil.copyfileobj(unpacker(file), plain, _BLOCK)
            plain.flush()
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise StorageError("No room to expand a compressed tar file. Set TMPDIR, or unpack it") from None
            raise
        self._source = Ranges(lambda start, end: os.pread(plain.fileno(), end - start, start), plain.tell())

    def _reading(self) -> io.BufferedReader:
        return io.BufferedReader(Ranges(self._source.between, self._source.size), _BLOCK)


def normalised_name(name: str) -> str:
    return posixpath.normpath("/" + name.replace("\\", "/").lstrip("/")).lstrip("/")
