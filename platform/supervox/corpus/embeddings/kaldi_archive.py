"""Kaldi's archives of vectors and matrices, and the script files that index them."""

import math
import re
import struct
from collections.abc import Iterable
from typing import IO

import numpy as np

from supervox.arrays import Array
from supervox.errors import SupervoxError

_KEY = re.compile(rb"\s*(\S+) ")
_BINARY = re.compile(rb"\0B([FD])(?:V \x04(....)|M \x04(....)\x04(....))", re.DOTALL)
_TEXT = re.compile(rb"\s*\[([^\]]*)\]")


def read_vectors(data: bytes) -> dict[int, tuple[str, Array]]:
    """Read each key and its values, binary or text, by the offset that a script file would give."""
    entries, at = {}, 0
    while key := _KEY.match(data, at):
        if found := _BINARY.match(data, key.end()):
            shape = [int.from_bytes(size, "little") for size in found.groups()[1:] if size]
            dtype = np.dtype("<f4" if found[1] == b"F" else "<f8")
            if (at := found.end() + math.prod(shape) * dtype.itemsize) > len(data):
                raise ValueError("it is cut short")
            values = np.ndarray(shape, dtype, data, found.end())
        elif found := _TEXT.match(data, key.end()):
            values = np.array([row.split() for row in found[1].strip().splitlines()], np.float32)
            at = found.end()
        else:
            break
        entries[key.end()] = key[1].decode("utf-8-sig"), values
    if data[at:].strip():
        raise ValueError(f"at byte {at:,} it is cut short, compressed, or not an archive of vectors")
    return entries


def write_archive(archive: IO[bytes], script: IO[bytes], name: str, entries: Iterable[tuple[str, Array]]) -> None:
    """Write float32 entries of one or two dimensions. The script calls the archive `name`."""
    for key, values in entries:
        if key.split() != [key]:
            raise SupervoxError(f"Kaldi's ids cannot hold spaces: {key!r}")
        archive.write(key.encode() + b" ")
        script.write(f"{key} {name}:{archive.tell()}\n".encode())
        sizes = b"".join(struct.pack("<bi", 4, size) for size in values.shape)
        archive.write(b"\0B" + (b"FV " if values.ndim == 1 else b"FM ") + sizes + np.asarray(values, "<f4").tobytes())
