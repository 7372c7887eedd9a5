"""Identify audio files by their content. A file is read only if it is new or has changed."""

import io
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from supervox.corpus.audio.decoding import read_header, require_size
from supervox.errors import AudioError, SupervoxError
from supervox.hashing import sha256
from supervox.stages.batching import cut
from supervox.stages.job import Job, Output, derived, stage
from supervox.stages.runner import Runner
from supervox.storage.faults import DeniedError
from supervox.storage.files import Location, State, cause
from supervox.storage.overlap import ahead, overlapped
from supervox.store.kinds import FILES
from supervox.store.store import Digest, Store

_TASK_BYTES = 100 << 20
_REQUEST_BYTES = 100 << 10  # what opening a file costs, as bytes read
_MIN_TO_LIST = 8  # files wanted of a folder
_OBJECT_STORES = ("s3://", "s3a://", "gs://", "gcs://", "az://", "abfs://")


@dataclass(frozen=True)
class AudioFile:
    digest: str = ""
    seconds: float = 0
    problem: str = ""
    size: int = 0


def identify_files(runner: Runner, locations: Sequence[Location]) -> dict[Location, AudioFile]:
    states = survey(locations)
    files = {location: AudioFile(problem=state) for location, state in states.items() if isinstance(state, str)}
    present = {location: state for location, state in states.items() if isinstance(state, State)}
    runner.pool.require(present)

    def job(batch: tuple[Location, ...]) -> Job:
        # With no sign of change, a file is read every time.
        versions = [present[each].version or uuid.uuid4().hex for each in batch]
        return digest_files(versions=versions, files=derived(lambda: [(each, present[each].size) for each in batch]))

    batches = cut(list(present), lambda each: each.url, lambda each: present[each].size + _REQUEST_BYTES, _TASK_BYTES)
    for batch, (_, columns) in zip(
        batches, runner.map_and_read("files", list(map(job, batches)), _columns), strict=True
    ):
        files.update(zip(batch, map(AudioFile, *columns, (present[each].size for each in batch)), strict=True))
    return files


def _columns(store: Store, files: Digest) -> list[list[Any]]:
    return [values.tolist() for values in store.read(files, ["sha256", "seconds", "problem"]).values()]


def survey(locations: Collection[Location]) -> dict[Location, State | str]:
    """Each file's state, or why it cannot be read; in order, with an archive's members together."""
    ordered = sorted(set(locations), key=lambda each: each.url.partition("::")[::-1])
    folders = Counter(each.parent for each in ordered if each.url.startswith(_OBJECT_STORES))
    crowded = [folder for folder, count in folders.items() if count >= _MIN_TO_LIST]
    states: dict[Location, State | str] = {}
    for found in overlapped(_listed, crowded):
        states |= found
    rest = [each for each in ordered if each not in states]
    states.update(zip(rest, overlapped(_state, rest), strict=True))
    return {each: _within_limit(states[each]) for each in ordered}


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


@stage(FILES, version=2)
def digest_files(_store: Store, *, versions: list[str], files: Sequence[tuple[Location, int]]) -> Output:
    rows, lasting = [], True
    for (location, size), reading in zip(
        files, ahead(lambda file: file[0].read(), files, lambda file: file[1]), strict=True
    ):
        try:
            if len(data := reading.result()) != size and size:
                raise SupervoxError(f"{location} changed, or was cut short, while it was being read. Run again")
            rows.append((sha256(data), read_header(io.BytesIO(data)).seconds, ""))
        except AudioError as error:
            rows.append(("", 0, str(error)))
        except OSError as error:
            rows.append(("", 0, cause(error)))
            lasting = False
    digests, seconds, problems = zip(*rows, strict=True)
    return Output({"sha256": digests, "seconds": seconds, "problem": problems}, lasting=lasting)
