"""Identify audio files by their content. A file is read only if it is new or has changed."""

import uuid
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from supervox.corpus.audio import duration
from supervox.corpus.files import Location, cause
from supervox.errors import AudioError
from supervox.hashing import sha256
from supervox.stages.batching import cut
from supervox.stages.job import Job, Output, derived, stage
from supervox.stages.runner import Runner, overlapped
from supervox.store.kinds import FILES
from supervox.store.store import Store

_TASK_BYTES = 100 << 20
_REQUEST_BYTES = 100 << 10  # what opening a file costs, as bytes read


@dataclass(frozen=True)
class AudioFile:
    digest: str = ""
    seconds: float = 0
    problem: str = ""


def identify_files(runner: Runner, locations: Sequence[Location]) -> dict[Location, AudioFile]:
    locations = sorted(set(locations), key=lambda location: location.url)
    states = dict(zip(locations, overlapped(_state, locations), strict=True))
    files = {location: state for location, state in states.items() if isinstance(state, AudioFile)}
    present = {location: state for location, state in states.items() if isinstance(state, tuple)}

    def job(batch: tuple[Location, ...]) -> Job:
        return digest_files(states=[present[each][1] for each in batch], locations=derived(lambda: batch))

    batches = cut(list(present), lambda each: each.url, lambda each: present[each][0] + _REQUEST_BYTES, _TASK_BYTES)
    digests = runner.map("files", [job(batch) for batch in batches])
    for batch, found in zip(batches, overlapped(runner.store.read, digests), strict=True):
        columns = (found[name].tolist() for name in ("sha256", "seconds", "problem"))
        files.update(zip(batch, map(AudioFile, *columns), strict=True))
    return files


def _state(location: Location) -> tuple[int, str] | AudioFile:
    try:
        size, state = location.state()
    except OSError as error:
        return AudioFile(problem=cause(error))
    return size, state or uuid.uuid4().hex  # with no sign of change, the file is read every time


@stage(FILES)
def digest_files(_store: Store, *, states: list[str], locations: Sequence[Location]) -> Output:
    files, lasting = [], True
    for location in locations:
        try:
            data = location.read()
            files.append(AudioFile(sha256(data), duration(data)))
        except AudioError as error:
            files.append(AudioFile(problem=str(error)))
        except OSError as error:
            files.append(AudioFile(problem=cause(error)))
            lasting = False
    digests, seconds, problems = zip(*map(astuple, files), strict=True)
    return Output({"sha256": digests, "seconds": seconds, "problem": problems}, lasting=lasting)
