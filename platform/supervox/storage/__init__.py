"""Files on disk, in the cloud and in archives, and what to do when a request fails."""

from supervox.storage.documents import encoding_of, merge, read_bytes, read_toml, validate
from supervox.storage.files import Entry, Location, State, Url, cause
from supervox.storage.overlap import ahead, overlapped

__all__ = [
    "Entry",
    "Location",
    "State",
    "Url",
    "ahead",
    "cause",
    "encoding_of",
    "merge",
    "overlapped",
    "read_bytes",
    "read_toml",
    "validate",
]
