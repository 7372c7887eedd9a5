"""Identifying audio files by their content. A file is read only if it is new or has changed."""

import io
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from supervox.corpus.audio.decoding import read_header, require_size
from supervox.engine import BYTES_PER_SECOND, Cost, Engine, Job, Output, Work, cut, derived, op
from supervox.errors import AudioError, SupervoxError
from supervox.hashing import sha256
from supervox.storage import Location, State, ahead, cause, overlapped
from supervox.storage.faults import DeniedError
from supervox.store import Digest, Store, kinds

_TASK_BYTES = 100 << 20
_REQUEST_BYTES = 100 << 10  # what opening a file costs, as bytes read
_MAX_DRY_RUN_JOBS = 25  # which is about 2 GB
_MIN_TO_LIST = 8  # files wanted of a folder
_OBJECT_STORES = ("s3://", "s3a://", "gs://", "gcs://", "az://", "abfs://")


@dataclass(frozen=True)
class AudioFile:
    location: Location
    digest: str = ""
    seconds: float = 0
    problem: str = ""
    size: int = 0


def identify_files(on: Engine, locations: Sequence[Location]) -> dict[Location, AudioFile]:
    states = survey(locations)
    files = {place: AudioFile(place, problem=state) for place, state in states.items() if isinstance(state, str)}
    present = {place: state for place, state in states.items() if isinstance(state, State)}
    on.require_files(present)

    def job(batch: tuple[Location, ...]) -> Job:
        # A file that shows no sign of change is read every time.
        versions = [present[place].version or uuid.uuid4().hex for place in batch]
        return digest_files(versions=versions, files=derived(lambda: [(place, present[place].size) for place in batch]))

    batches = cut(
        list(present), lambda place: place.url, lambda place: present[place].size + _REQUEST_BYTES, _TASK_BYTES
    )
    results = on.run_and_read("files", list(map(job, batches)), _read_columns)
    for batch, (_, columns) in zip(batches, results, strict=True):
        sizes = (present[place].size for place in batch)
        files.update(zip(batch, map(AudioFile, batch, *columns, sizes), strict=True))
    return files


def survey(locations: Collection[Location]) -> dict[Location, State | str]:
    """Return each file's state, or why it cannot be read. They come in order, with an archive's members together."""
    ordered = sorted(set(locations), key=lambda place: place.url.partition("::")[::-1])
    folders = Counter(place.parent for place in ordered if place.url.startswith(_OBJECT_STORES))
    crowded = [folder for folder, count in folders.items() if count >= _MIN_TO_LIST]
    states: dict[Location, State | str] = {}
    for found in overlapped(_listed, crowded):
        states |= found
    rest = [place for place in ordered if place not in states]
    states.update(zip(rest, overlapped(_state, rest), strict=True))
    return {place: _within_limit(states[place]) for place in ordered}


def _read_columns(store: Store, files: Digest) -> list[list[Any]]:
    return [values.tolist() for values in store.read(files, ["sha256", "seconds", "problem"]).values()]


def _listed(folder: Location) -> dict[Location, State]:
    with suppress(OSError, DeniedError):  # its files are then asked for one by one
        return folder.listed()
    return {}


def _state(location: Location) -> State | str:
    try:
        return location.state()
    except OSError as error:
        return cause(error)


def _within_limit(state: State | str) -> State | str:
    try:
        require_size(state.size if isinstance(state, State) else 0)
    except AudioError as error:
        return str(error)
    return state


def _stand_in(store: Store, work: Work) -> Output:
    """A few new files are read, or the stored work on their neighbours would go unseen. Of many, only headers are."""
    if work.batch <= _MAX_DRY_RUN_JOBS:
        return digest_files.compute(store, **work.arguments)
    return _output(overlapped(_glance, [location for location, _ in work.arguments["files"]]))


def _glance(location: Location) -> tuple[str, float, str]:
    try:
        with location.open(1 << 16) as file:
            return sha256(location.url.encode()), read_header(file).seconds, ""
    except (AudioError, OSError) as error:
        return "", 0, cause(error) if isinstance(error, OSError) else str(error)


_COST = Cost(
    seconds=lambda work: sum(size for _, size in work.arguments["files"]) / BYTES_PER_SECOND,
    dimensions=lambda work: {"file": len(work.arguments["files"])},
    stand_in=_stand_in,
)


@op(kinds.FILES, _COST, version=2)
def digest_files(_store: Store, *, versions: list[str], files: Sequence[tuple[Location, int]]) -> Output:
    rows = []
    lasting = True
    readings = ahead(lambda file: file[0].read(), files, lambda file: file[1])
    for (location, size), reading in zip(files, readings, strict=True):
        try:
            data = reading.result()
            if size and len(data) != size:
                raise SupervoxError(f"{location} changed, or was cut short, while it was being read. Run again")
            rows.append((sha256(data), read_header(io.BytesIO(data)).seconds, ""))
        except AudioError as error:
            rows.append(("", 0, str(error)))
        except OSError as error:
            rows.append(("", 0, cause(error)))
            lasting = False
    return _output(rows, lasting)


def _output(rows: Sequence[tuple[str, float, str]], lasting: bool = True) -> Output:
    digests, seconds, problems = zip(*rows, strict=True)
    return Output({"sha256": digests, "seconds": seconds, "problem": problems}, lasting=lasting)
