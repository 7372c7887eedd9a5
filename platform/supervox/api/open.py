"""Opening artifacts and audio."""

from collections.abc import Sequence

import xarray as xr

from supervox.arrays import Array
from supervox.corpus.audio.decoding import decode
from supervox.corpus.audio.segments import Segment
from supervox.errors import AudioError, SupervoxError
from supervox.settings import as_list
from supervox.storage import Location, Url, read_bytes
from supervox.store import Store, locate
from supervox.store.dataset import open_dataset


def open(url: Url, *, read_through: Sequence[Url] | Url = ()) -> xr.Dataset:
    """Open any artifact named in artifacts.json, its parts joined, as one lazy Dataset.

    Nothing outside its store is read, except in the stores named by `read_through`, as they were for its run.
    """
    if (found := locate(url)) is None:
        raise SupervoxError(f"{Location.of(url)} is not an artifact. Take a URL from a run's artifacts.json")
    home, digest = found
    return open_dataset(Store(home, tuple(map(Location.of, as_list(read_through)))), digest)


def read_audio(url: Url, side: str | None = None) -> tuple[Array, int]:
    """Return a file's samples, as float32 at full scale 1, and its rate. `side` is "a" or "b"."""
    location = Location.of(url)
    try:
        recording = decode(read_bytes(location))
        return recording.cut(Segment("", "", None if side is None else str(side).lower())), recording.rate
    except AudioError as error:
        raise AudioError(f"{location}: {error}") from None
