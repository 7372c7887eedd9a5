"""Outside speech marks (VAD labels) as a catalog's `speech` column: spans in seconds, such as `1.5-9.75 12-20.1`."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from supervox.corpus.tables import read_lines, refuse, split_fields, with_absent_columns, with_numbers
from supervox.errors import SupervoxError, listing
from supervox.storage import Location

NO_SPEECH = "none"
STEM = r"([^/]*?)(?:\.\w+)?(?:::.*)?$"
"""This pattern extracts a path's file name, without its suffix."""

_SPAN = re.compile(r"(\d{1,9}(?:[.,]\d+)?)-(\d{1,9}(?:[.,]\d+)?)", re.ASCII)
_CHANNELS = {"1": "a", "2": "b", "a": "a", "b": "b"}


def as_marks(spans: Iterable[tuple[float, float]]) -> str:
    """Write spans sorted, merged and to the microsecond, so that the same speech is the same text."""
    merged: list[list[float]] = []
    for start, end in sorted((round(start, 6), round(end, 6)) for start, end in spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        elif end > start:
            merged.append([start, end])
    return " ".join("-".join(f"{time:f}".rstrip("0").rstrip(".") for time in span) for span in merged) or NO_SPEECH


def with_standard_marks(sessions: pl.DataFrame) -> pl.DataFrame:
    standard = pl.Series([text and _standard(text) for text in sessions["speech"]], dtype=pl.String)
    problem = f"speech must be spans in seconds, as in 1.5-9.75 12-20.1, or {NO_SPEECH}"
    refuse(sessions, pl.col("speech").is_not_null() & pl.lit(standard).is_null(), problem, "session")
    return sessions.with_columns(speech=standard)


def _standard(text: str) -> str | None:
    if text.lower() == NO_SPEECH:
        return NO_SPEECH
    found = [_SPAN.fullmatch(word) for word in re.split(r"[,;]?\s+|;", re.sub(r"\s*[-\u2013]\s*", "-", text))]
    spans = [(float(span[1].replace(",", ".")), float(span[2].replace(",", "."))) for span in found if span]
    return as_marks(spans) if len(spans) == len(found) and all(start < end for start, end in spans) else None


def with_rttm(sessions: pl.DataFrame, files: Sequence[Location]) -> pl.DataFrame:
    """Mark the sessions that the files name by id, by recording or by file name."""
    turns = pl.concat(map(_read_rttm, files)).rows_by_key("file", named=True)
    table = with_absent_columns(sessions, "speaker", "recording", "speech").select(
        "session", "recording", pl.col("path").str.extract(STEM), "side", "speaker", "speech"
    )
    if not any(table[name].is_in(list(turns)).any() for name in ("session", "recording", "path")):
        raise SupervoxError(f"{listing(files)} names no session, recording or file of the catalog: {listing(turns)}")
    speakers = set(table["speaker"].drop_nulls())
    marks = []
    for session, recording, stem, side, speaker, given in table.iter_rows():
        found = turns.get(session) or turns.get(stem) or turns.get(recording) or []
        own = [turn for turn in found if side in (None, turn["side"]) or (session in turns and session != stem)]
        if speaker is not None and any(turn["speaker"] in speakers for turn in found):
            own = [turn for turn in own if turn["speaker"] == speaker]
        marks.append(as_marks((turn["start"], turn["start"] + turn["duration"]) for turn in own) if found else given)
    return sessions.with_columns(speech=pl.Series(marks, dtype=pl.String))


def _read_rttm(location: Location) -> pl.DataFrame:
    lines = read_lines(location).filter(pl.col("line").str.contains(r"^(?i)speaker\s"))
    turns = split_fields(lines, ["_", "file", "side", "start", "duration", "_?", "_?", "speaker?"])
    turns = with_numbers(turns, "start", "duration")
    refuse(turns, pl.min_horizontal("start", "duration") < 0, "a time is negative")
    channels = _CHANNELS | {"0": "a", "1": "b"} if (turns["side"] == "0").any() else _CHANNELS
    return turns.with_columns(pl.col("side").str.to_lowercase().replace(channels))
