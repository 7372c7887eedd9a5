"""From audio to speech frames: cepstra after voice activity detection (VAD). A task decodes each of its files once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from supervox.arrays import Array
from supervox.corpus.audio.augmentation import Variant
from supervox.corpus.audio.copies import copy_id
from supervox.corpus.audio.decoding import decode
from supervox.corpus.audio.segments import Segment
from supervox.engine import Cost, Engine, Job, Output, Work, cut, derived, op
from supervox.errors import AudioError, SupervoxError
from supervox.extractors.files import AudioFile
from supervox.frontend.features import FrontEnd
from supervox.hashing import sha256
from supervox.storage import ahead, cause
from supervox.store import Digest, Parts, Piece, Store, kinds

type AudioFiles = Mapping[str, AudioFile]
"""Audio files by their digest."""

_SESSION_SECONDS = 1  # what a session costs besides its audio
_SPEECH_SHARE = 0.6  # of a session whose features are not stored yet
_FRAMES_PER_SECOND = 170_000  # from uncompressed audio; the Wiener filter halves it


@dataclass(frozen=True)
class AudioSession:
    """A session whose file has been identified."""

    segment: Segment
    file: AudioFile
    group: str
    """Sessions of different groups never share a part."""

    @property
    def seconds(self) -> float:
        return self.segment.length(self.file.seconds)


class Extracted(NamedTuple):
    parts: Parts
    frames: dict[str, int]
    problems: dict[str, str]


def extract_features(
    on: Engine, sessions: Sequence[AudioSession], frontend: FrontEnd, part_seconds: float, variant: Variant | None
) -> Extracted:
    """Extract the frames of the sessions or, with a `variant`, of their augmented copies."""
    groups: dict[str, dict[str, list[AudioSession]]] = defaultdict(lambda: defaultdict(list))
    for session in sorted(sessions, key=lambda session: (session.group, session.segment.session)):
        groups[session.group][session.segment.file].append(session)
    batches = [
        [session for of_file in part for session in of_file]
        for files in groups.values()
        for part in cut(list(files.values()), lambda of_file: of_file[0].segment.session, _seconds, part_seconds)
    ]

    def job(batch: list[AudioSession]) -> Job:
        files = derived(lambda: {session.file.digest: session.file for session in batch})
        segments = [session.segment for session in batch]
        if variant is None:
            return extract(frontend=frontend, segments=segments, files=files)
        copies = [replace(segment, session=copy_id(segment.session, variant)) for segment in segments]
        return augment(frontend=frontend, variant=variant, segments=copies, files=files)

    jobs = list(map(job, batches))
    results = on.run_and_read("augmentation" if variant else "features", jobs, _read_summary)
    ids = (tuple(segment.session for segment in job.arguments["segments"]) for job in jobs)
    return Extracted(
        tuple(map(Piece, (digest for digest, _ in results), ids)),
        {session: count for _, summary in results for session, count in summary["frames"].items()},
        {session: problem for _, summary in results for session, problem in summary["problems"].items()},
    )


def _read_summary(store: Store, part: Digest) -> dict[str, Any]:
    return store.header(part).summary


def _seconds(sessions: list[AudioSession]) -> float:
    return sum(session.seconds + _SESSION_SECONDS for session in sessions)


def _expected_frames(work: Work) -> dict[str, int]:
    rate = _SPEECH_SHARE * 1000 / work.arguments["frontend"].shift_ms
    files, segments = work.arguments["files"], work.arguments["segments"]
    return {segment.session: round(rate * segment.length(files[segment.file].seconds)) for segment in segments}


def _dimensions(work: Work) -> dict[str, int]:
    frames = _expected_frames(work)
    return {"session": len(frames), "frame": sum(frames.values()), "dimension": work.arguments["frontend"].dimensions}


_COST = Cost(
    seconds=lambda work: _dimensions(work)["frame"] * (1 + work.arguments["frontend"].wiener) / _FRAMES_PER_SECOND,
    memory=lambda sizes: 2 * sizes.longest_file_bytes + 3 * sizes.part_bytes,
    dimensions=_dimensions,
    stand_in=lambda _, work: Output({}, {"frames": _expected_frames(work), "problems": {}}),
)
_AUGMENT_COST = replace(
    _COST,
    seconds=lambda work: 1.5 * _COST.seconds(work),
    memory=lambda sizes: 6 * sizes.longest_file_bytes + 3 * sizes.part_bytes if sizes.design.variants else 0,
)


@op(kinds.FEATURES, _COST)
def extract(_store: Store, *, frontend: FrontEnd, segments: list[Segment], files: AudioFiles) -> Output:
    return _part(frontend, None, segments, files)


@op(kinds.FEATURES, _AUGMENT_COST)
def augment(
    _store: Store, *, frontend: FrontEnd, variant: Variant, segments: list[Segment], files: AudioFiles
) -> Output:
    return _part(frontend, variant, segments, files)


def _part(frontend: FrontEnd, variant: Variant | None, segments: list[Segment], files: AudioFiles) -> Output:
    frames = {segment.session: np.empty((0, frontend.dimensions), np.float16) for segment in segments}
    problems = {}
    lasting = True
    groups = {files[digest]: list(group) for digest, group in groupby(segments, lambda segment: segment.file)}
    for of_file, reading in zip(groups.values(), ahead(_fetch, list(groups), lambda file: file.size), strict=True):
        try:
            recording = decode(reading.result())
        except (AudioError, OSError) as error:
            problem = cause(error) if isinstance(error, OSError) else str(error)
            problems.update({segment.session: problem for segment in of_file})
            lasting &= isinstance(error, AudioError)
            continue
        for segment in of_file:
            try:
                frames[segment.session] = _frames(frontend, variant, segment, recording.cut(segment), recording.rate)
            except AudioError as error:
                problems[segment.session] = str(error)
    summary = {"frames": {session: len(values) for session, values in frames.items()}, "problems": problems}
    return Output({"session": list(frames), "features": list(frames.values())}, summary, lasting)


def _frames(frontend: FrontEnd, variant: Variant | None, segment: Segment, samples: Array, rate: int) -> Array:
    marks = None if segment.marks is None else np.reshape(segment.marks, (-1, 2)) - (segment.start or 0)
    if variant is None:
        return frontend.extract(samples, rate, marks)
    copy = variant.apply(frontend.resampled(samples, rate), frontend.rate, repr(replace(segment, session="")))
    return frontend.extract(copy, frontend.rate, None if marks is None else marks / variant.speed)


def _fetch(file: AudioFile) -> bytes:
    data = file.location.read()
    if sha256(data) != file.digest:
        raise SupervoxError(f"{file.location} has changed since it was identified. Touch the file and run again")
    return data
