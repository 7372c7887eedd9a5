"""Audio to speech frames. A task decodes each of its files once, and writes one part."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from supervox.arrays import Array
from supervox.corpus.audio.augmentation import Variant
from supervox.corpus.audio.copies import copy_id
from supervox.corpus.audio.decoding import decode
from supervox.corpus.audio.segments import Segment
from supervox.errors import AudioError, SupervoxError
from supervox.frontend.features import FrontEnd
from supervox.hashing import sha256
from supervox.stages.batching import cut
from supervox.stages.job import Job, Output, derived, stage
from supervox.stages.runner import Runner
from supervox.storage.files import Location, cause
from supervox.storage.overlap import ahead, overlapped
from supervox.store.kinds import EMBEDDINGS, FEATURES
from supervox.store.parts import Parts, Piece
from supervox.store.store import Digest, Store

type Files = Mapping[str, tuple[Location, int]]
"""Each one's place and size, by its digest."""

_SESSION_SECONDS = 1  # what a session costs besides its audio


@dataclass(frozen=True)
class Source:
    """A session whose file has been identified."""

    segment: Segment
    location: Location
    size: int  # of the file
    seconds: float
    audio: str  # as `Segment.audio` gives it
    group: str
    """Sessions of different groups never share a part."""


@dataclass(frozen=True, eq=False)
class Features:
    parts: Parts
    frames: dict[str, int]
    problems: dict[str, str]
    width: int = 0
    """If not 0, the parts hold outside embeddings of so many values, and there are no frames."""


def extract_features(
    runner: Runner, sources: Sequence[Source], frontend: FrontEnd, part_seconds: float, variant: Variant | None = None
) -> Features:
    """Of the sessions or, with a `variant`, of their copies."""
    groups: dict[str, dict[str, list[Source]]] = defaultdict(lambda: defaultdict(list))
    for source in sorted(sources, key=lambda each: (each.group, each.segment.session)):
        groups[source.group][source.segment.file].append(source)
    batches = [
        [source for file in part for source in file]
        for files in groups.values()
        for part in cut(list(files.values()), lambda file: file[0].segment.session, _seconds, part_seconds)
    ]

    def job(batch: list[Source]) -> Job:
        files = derived(lambda: {source.segment.file: (source.location, source.size) for source in batch})
        segments = [source.segment for source in batch]
        if variant is None:
            return extract(frontend=frontend, segments=segments, files=files)
        copies = [replace(each, session=copy_id(each.session, variant)) for each in segments]
        return augment(frontend=frontend, variant=variant, segments=copies, files=files)

    made = runner.map_and_read("augmentation" if variant else "features", list(map(job, batches)), _summary)
    names = ([source.segment.session for source in batch] for batch in batches)
    ids = (tuple(copy_id(name, variant) for name in each) if variant else tuple(each) for each in names)
    return _joined(tuple(map(Piece, (digest for digest, _ in made), ids)), [summary for _, summary in made])


def read_features(store: Store, parts: Parts) -> Features:
    if (first := store.header(parts[0].part)).kind is EMBEDDINGS:
        return Features(parts, {}, {}, first.arrays["embedding"]["shape"][1])
    return _joined(parts, overlapped(lambda piece: _summary(store, piece.part), parts))


def _summary(store: Store, part: Digest) -> dict[str, Any]:
    return store.header(part).summary


def _joined(parts: Parts, summaries: Sequence[dict[str, Any]]) -> Features:
    frames, problems = (
        {key: value for each in summaries for key, value in each[name].items()} for name in ("frames", "problems")
    )
    return Features(parts, frames, problems)


def _seconds(sources: list[Source]) -> float:
    return sum(source.seconds + _SESSION_SECONDS for source in sources)


@stage(FEATURES)
def extract(_store: Store, *, frontend: FrontEnd, segments: list[Segment], files: Files) -> Output:
    return _part(frontend, None, segments, files)


@stage(FEATURES)
def augment(_store: Store, *, frontend: FrontEnd, variant: Variant, segments: list[Segment], files: Files) -> Output:
    return _part(frontend, variant, segments, files)


def _part(frontend: FrontEnd, variant: Variant | None, segments: list[Segment], files: Files) -> Output:
    frames = {segment.session: np.empty((0, frontend.dimensions), np.float16) for segment in segments}
    problems, lasting = {}, True
    groups = {digest: list(group) for digest, group in groupby(segments, lambda segment: segment.file)}
    readings = ahead(lambda digest: _fetch(files[digest][0], digest), list(groups), lambda digest: files[digest][1])
    for of_file, reading in zip(groups.values(), readings, strict=True):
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
    counts = {session: len(each) for session, each in frames.items()}
    arrays = {
        "session": list(counts),
        "frame_count": list(counts.values()),
        "features": np.concatenate(list(frames.values())),
    }
    return Output(arrays, {"frames": counts, "problems": problems}, lasting)


def _frames(frontend: FrontEnd, variant: Variant | None, segment: Segment, samples: Array, rate: int) -> Array:
    marks = None if segment.marks is None else np.reshape(segment.marks, (-1, 2)) - (segment.start or 0)
    if variant is None:
        return frontend.extract(samples, rate, marks)
    copy = variant.apply(frontend.resampled(samples, rate), frontend.rate, repr(replace(segment, session="")))
    return frontend.extract(copy, frontend.rate, None if marks is None else marks / variant.speed)


def _fetch(location: Location, digest: str) -> bytes:
    data = location.read()
    if sha256(data) != digest:
        raise SupervoxError(f"{location} has changed since it was identified. Touch the file and run again")
    return data
