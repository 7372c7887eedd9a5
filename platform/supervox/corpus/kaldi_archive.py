"""Kaldi's binary archives of vectors and matrices, and the script files that index them."""

import struct
from collections.abc import Iterable
from typing import IO

import numpy as np

from supervox.arrays import Array
from supervox.errors import SupervoxError


def write_archive(archive: IO[bytes], script: IO[bytes], name: str, entries: Iterable[tuple[str, Array]]) -> None:
    """Write float32 entries of one or two dimensions. The script calls the archive `name`."""
    for key, values in entries:
        if key.split() != [key]:
            raise SupervoxError(f"Kaldi's ids cannot hold spaces: {key!r}")
        archive.write(key.encode() + b" ")
        script.write(f"{key} {name}:{archive.tell()}\n".encode())
        sizes = b"".join(struct.pack("<bi", 4, size) for size in values.shape)
        archive.write(b"\0B" + (b"FV " if values.ndim == 1 else b"FM ") + sizes + np.asarray(values, "<f4").tobytes())
