"""Files within zip and tar archives. An archive is indexed once, and each member then takes one request.

fsspec's own readers index a zip anew for each member, and cannot be shared between threads.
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
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
        self._kind, self._open = kind, source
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
        if (found := self.members.get(tidy(name))) is None:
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
            entries = sorted(archive.infolist(), key=lambda each: each.header_offset)
            ends = [*(each.header_offset for each in entries[1:]), archive.start_dir]
        return {
            tidy(each.filename): Member(each.file_size, each.header_offset, end, each)
            for each, end in zip(entries, ends, strict=False)
            if not each.is_dir()
        }

    def _index_tar(self) -> dict[str, Member]:
        start = self._source.between(0, 262)
        if not start.endswith(b"ustar") and (unpacker := _UNPACKERS.get(start[:2])):
            self._unpack(unpacker)
        index, links = {}, {}
        with self._reading() as file, tarfile.open(fileobj=file, mode="r:") as archive:
            for each in archive:
                if each.isreg() and not each.issparse():
                    index[tidy(each.name)] = Member(each.size, each.offset_data, each.offset_data + each.size)
                elif each.islnk() or each.issym():
                    folder = posixpath.dirname(each.name) if each.issym() else ""
                    links[tidy(each.name)] = tidy(posixpath.join(folder, each.linkname))
        return index | {name: index[target] for name, target in links.items() if target in index}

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

    @contextmanager
    def _reading(self) -> Iterator[Any]:
        with Ranges(self._source.between, self._source.size).buffered(_BLOCK) as file:
            yield file


def tidy(name: str) -> str:
    return posixpath.normpath("/" + name.replace("\\", "/").lstrip("/")).lstrip("/")
