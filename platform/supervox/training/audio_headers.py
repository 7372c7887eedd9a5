"""What the headers of a catalog's files say, without computing or storing anything."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from supervox.corpus import Catalog
from supervox.corpus.audio.decoding import AudioHeader, read_header
from supervox.corpus.audio.segments import segments_of
from supervox.errors import AudioError
from supervox.extractors.files import survey
from supervox.frontend.features import FrontEnd
from supervox.hashing import sha256
from supervox.storage import Location, State, ahead, cause, overlapped

_HEAD_BYTES = 1 << 16
_SCHEMA = {
    "session": pl.String, "path": pl.String, "reason": pl.String, "seconds": pl.Float64, "rate": pl.Int64,
    "audio": pl.String,
}  # fmt: skip


@dataclass(frozen=True)
class _File:
    header: AudioHeader | None = None
    size: int = 0
    digest: str = ""  # of its first bytes, unless another file starts the same
    problem: str = ""


def inspect_sessions(catalog: Catalog, frontends: Collection[FrontEnd]) -> pl.DataFrame:
    """Return each session's `path`, and the `reason` why it is bad or else its `seconds`, `rate` and `audio`."""
    sessions = catalog.sessions.drop_nulls("path")
    locations = catalog.audio(sessions)
    files = _inspect_files(locations)
    segments = segments_of(sessions, (files[location].digest for location in locations))
    rows: list[tuple[object, ...]] = []
    for location, segment in zip(locations, segments, strict=True):
        try:
            if (header := files[location].header) is None:
                raise AudioError(files[location].problem)
            segment.require_within(header.channels, header.seconds)
            for frontend in frontends:
                frontend.require_rate(header.rate)
            values = None, segment.length(header.seconds), header.rate, segment.audio(header.seconds)
            rows.append((segment.session, str(location), *values))
        except AudioError as error:
            rows.append((segment.session, str(location), str(error), None, None, None))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _inspect_files(locations: list[Location]) -> dict[Location, _File]:
    states = survey(locations)
    files = dict(zip(states, overlapped(lambda pair: _inspect(*pair), list(states.items())), strict=True))
    starts = Counter(file.digest for file in files.values() if file.header)
    alike = [location for location, file in files.items() if starts[file.digest] > 1]
    readings = ahead(lambda location: sha256(location.read()), alike, lambda location: files[location].size)
    for location, reading in zip(alike, readings, strict=True):
        try:
            files[location] = replace(files[location], digest=reading.result())
        except OSError as error:
            files[location] = _File(problem=cause(error))
    return files


def _inspect(location: Location, state: State | str) -> _File:
    if isinstance(state, str):
        return _File(problem=state)
    try:
        with location.open(2 * _HEAD_BYTES, state.size) as file:
            digest = sha256(b"%d " % state.size + file.read(_HEAD_BYTES))
            file.seek(0)
            return _File(read_header(file), state.size, digest)
    except AudioError as error:
        return _File(problem=str(error))
    except OSError as error:
        return _File(problem=cause(error))
