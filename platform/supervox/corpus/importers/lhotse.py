"""Lhotse's manifests of recordings and supervisions, or of plain cuts."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from supervox.corpus.importers.kaldi import as_speech
from supervox.corpus.importers.source import Imported, Release
from supervox.corpus.importers.wav_scp import Cut, parse_entry
from supervox.corpus.tables import FILE, ROW, read_text
from supervox.errors import SupervoxError
from supervox.storage import Location

type Item = dict[str, Any]

_TEXT = ("session", "path", "side", "recording", "speaker", "gender", "language", "subset", FILE)
_SCHEMA = dict.fromkeys(_TEXT, pl.String) | {"start": pl.Float64, "end": pl.Float64, ROW: pl.UInt32}


def read(release: Release) -> Imported:
    recordings, supervisions, cuts = (
        release.tree.named(rf".*{kind}.*\.jsonl?(\.gz)?") for kind in ("recordings", "supervisions", "cuts")
    )
    if not ((recordings and supervisions) or cuts):
        raise release.lacks("recordings and supervisions, nor cuts, as .jsonl or .jsonl.gz")
    known = {str(item.get("id")): item for name in recordings for _, item in _items(release.tree.root / name)}
    rows: list[Item] = []
    for name in supervisions if recordings and supervisions else cuts:
        subset = re.sub(r".*(supervisions|cuts)[-_.]?|\.?jsonl?(\.gz)?$", "", name)
        location = release.tree.root / name
        for row, item in _items(location):
            try:
                found = list(_of_cut(item)) if name in cuts else [_session(item, known.get(str(item["recording_id"])))]
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                fault = f"it has no {error}" if isinstance(error, KeyError) else error
                raise SupervoxError(f"{location}: {item.get('id')} (row {row}): {fault}") from None
            rows += [session | {"subset": subset, FILE: str(location), ROW: row} for session in found]
    if not rows:
        raise release.lacks("supervision")
    root, sessions = release.placed(pl.DataFrame(rows, _SCHEMA, strict=False).cast({FILE: pl.Categorical}))
    return Imported(root, as_speech(sessions, root) if release.options.segments == "speech" else sessions)


def _items(location: Location) -> Iterator[tuple[int, Item]]:
    text = read_text(location)
    whole = text.lstrip().startswith("[")
    for row, line in enumerate([text] if whole else text.split("\n"), 1):
        try:
            items = json.loads(line if whole else f"[{line}]")
        except (ValueError, RecursionError):
            items = [None]
        if not all(isinstance(item, dict) for item in items):
            raise SupervoxError(f"{location}: row {row} is not a JSON object")
        yield from enumerate(items, row)


def _of_cut(cut: Item) -> Iterator[Item]:
    if cut.get("type", "MonoCut") not in ("MonoCut", "MultiCut", "Cut"):
        raise ValueError(f"a {cut['type']} changes the audio. Save the cuts' audio to files first")
    for supervision in cut["supervisions"]:  # their times count from the cut's start
        start, end = max(0, supervision["start"]), min(supervision["start"] + supervision["duration"], cut["duration"])
        yield _session(supervision | {"start": cut["start"] + start, "duration": end - start}, cut["recording"])


def _session(supervision: Item, recording: Item | None) -> Item:
    if recording is None:
        raise ValueError(f"no manifest has its recording {supervision['recording_id']}")
    if changes := [step["name"] for step in recording.get("transforms") or [] if step["name"] != "Resample"]:
        raise ValueError(f"the transform {changes[0]} changes the audio. Save the audio to files first")
    channel = supervision.get("channel", 0)
    cut = _cut(recording, channel if isinstance(channel, list) else [channel])
    start = (cut.start or 0) + float(supervision["start"])
    found = {
        **{name: supervision.get(name) for name in ("speaker", "gender", "language")},
        "path": cut.path,
        "side": cut.side,
        "start": start,
        "end": round(start + supervision["duration"], 8),
        "session": supervision["id"],
        "recording": recording["id"],
    }
    if found["session"] is None or any(isinstance(value, list | dict) for value in found.values()):
        raise ValueError("its ids, speaker, gender, language and source must be text")
    return found


def _cut(recording: Item, channels: list[int]) -> Cut:
    source = next(
        (source for source in recording["sources"] if len(channels) == 1 and channels[0] in source["channels"]), None
    )
    if source is None:
        raise ValueError(f"it must name one channel of its recording, and names {channels}")
    if source["type"] not in ("file", "url", "command"):
        raise ValueError(f"audio of the source type {source['type']} cannot be read. Save it to files first")
    cut = parse_entry(source["source"].rstrip("| ") + " |") if source["type"] == "command" else Cut(source["source"])
    if cut.in_samples or (place := source["channels"].index(channels[0])) > 1:
        raise ValueError("only the first two channels of a file can be read, by times in seconds")
    return Cut(cut.path, "ab"[place] if len(source["channels"]) > 1 else cut.side, cut.start)
