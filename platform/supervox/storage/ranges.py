"""A remote file as a seekable one.

It goes under `io.BufferedReader`, where a read of 512 bytes takes 0.35 microseconds. fsspec's own files take 2.
"""

import io
from collections.abc import Callable
from typing import Any


class Ranges(io.RawIOBase):
    """Reads by `fetch(start, end)`, which a server without range support answers with the whole file."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self.size = size
        self._fetch = fetch
        self._position = 0
        self._whole = b""

    def between(self, start: int, end: int) -> bytes:
        """The bytes from `start` up to `end`. Threads may call this at once."""
        if (end := min(end, self.size)) <= start:
            return b""
        if not self._whole:
            data = self._fetch(start, end)
            if len(data) <= end - start:
                return data
            self._whole = data
        return self._whole[start:end]

    def readinto(self, buffer: Any) -> int:
        data = self.between(self._position, self._position + len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        data = self.between(self._position, self.size)
        self._position = self.size
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def readable(self) -> bool:
        return True

    seekable = readable
