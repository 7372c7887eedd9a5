"""Scores, keys and trial lists in the layouts of NIST, Kaldi, VoxCeleb and BOSARIS, known by their first lines."""

import json
import re
from collections.abc import Iterator, Sequence

import polars as pl

from supervox.corpus.lists import bosaris
from supervox.corpus.tables import (
    CELL,
    FILE,
    LABELS,
    ROW,
    WORD,
    meanings,
    read_batches,
    read_lines,
    refuse,
    split_fields,
    standardise,
    with_numbers,
    with_standard_labels,
)
from supervox.errors import SupervoxError
from supervox.storage import Location, cause

SUBMISSIONS = {
    "sre04": "train adaptation test gender model segment decision score",
    "sre08": "train adaptation test gender model segment side decision score",
    "sre10": "train test gender model segment side decision score",
}

_LABEL, _NUMBER = "(?:non)?target", r"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf)"
_LAYOUTS = {
    rf"\S+ [nu] \S+ [mf] \S+ \S+ [tf] {_NUMBER}": SUBMISSIONS["sre04"],
    rf"\S+ [nu] \S+ [mf] \S+ \S+ [ab] [tf] {_NUMBER}": SUBMISSIONS["sre08"],
    rf"\S+ \S+ [mf] \S+ \S+ [ab] [tf] {_NUMBER}": SUBMISSIONS["sre10"],
    rf"\S+ \S+ [ab] {_LABEL}( [yn]){{10}}( .*)?": "model segment side label scored c1 c2 c3 c4 c5 c6 c7 c8 c9",
    rf"\S+ \S+ [ab] {_LABEL}( [yn]){{8}}( .*)?": "model segment side label c1 c2 c3 c4 c5 c6 c7 c8",
    rf"\S+ \S+ [ab] (known_)?{_LABEL}( .*)?": "model segment side label",
    rf"\S+ \S+ {_LABEL}( [yn]){{8}}": "model session label c1 c2 c3 c4 c5 c6 c7 c8",
    r"[01] \S+/\S+ \S+/\S+": "label model session",
    rf"{_NUMBER} \S+/\S+ \S+/\S+": "score model session",
}
_NIST_HEADER = r"modelid\Wsegment(id)?\Wside|modelid\tsegment(id)?(\t|$)"


def read_trials(location: Location, value: str) -> Iterator[pl.DataFrame]:
    """Yield batches of `model`, `session` and `score` or `label`, with any further columns."""
    for batch in _batches(location, value):
        if value not in batch.columns:
            raise SupervoxError(f"{location} holds no {value}s")
        if value == "label":
            yield standardise(batch, "label", LABELS, optional=False)
        elif batch["score"].dtype == pl.String:
            yield with_numbers(batch, "score")
        else:
            refuse(batch, ~pl.col("score").is_finite(), "a score must be a finite number", "model", "session")
            yield batch


def read_list(location: Location) -> pl.DataFrame:
    """Read trials in any layout, with or without labels."""
    head = _head(location)
    if head is None or _layout(head) or _is_named(head):
        return with_standard_labels(pl.concat(_batches(location)))
    return with_standard_labels(split_fields(read_lines(location), ["model", "session", "label?"], _field(head)))


def is_nist(location: Location) -> bool:
    head = _head(location) or [""]
    return "segment" in _layout(head) or bool(re.match(_NIST_HEADER, head[0]))


def nist_session(segment: pl.Expr, side: pl.Expr) -> pl.Expr:
    """A side of a segment is one session, `qzaab_a`, however a list spells the two."""
    name = segment.str.replace(r"(?i)^.*[/\\]([^/\\]*\.sph)", "$1").str.replace(r"(?i)\.(sph|flac|wav)\b", "")
    named = name.str.replace(r"[:_][Aa]$", "_a").str.replace(r"[:_][Bb]$", "_b")
    return pl.concat_str(named, side.str.to_lowercase(), separator="_", ignore_nulls=True)


def by_position(lines: pl.DataFrame, names: Sequence[str], field: str) -> pl.DataFrame:
    """Name the fields of a list by position. Any header line and the trials that NIST did not score are dropped."""
    first = dict(zip(names, re.findall(field, "".join(lines["line"][:1]).lower()), strict=False))
    is_row = first.get("side") in ("a", "b") if "side" in names else first.get("label") in meanings(LABELS)
    lines = lines if is_row or "label" not in names else lines[1:]
    table = _with_session(split_fields(lines, names, field))
    if "scored" in table.columns:
        refuse(table, ~pl.col("scored").is_in(list("YNyn")), "the scored flag must be Y or N", "scored")
        table = table.filter(pl.col("scored").str.to_uppercase() == "Y").drop("scored")
    if names[0] in ("label", "score"):  # VoxCeleb's lists repeat some trials
        table = table.unique(list(names), keep="first", maintain_order=True)
    return table


def _batches(location: Location, *values: str) -> Iterator[pl.DataFrame]:
    if (head := _head(location)) is None:
        yield from bosaris.read_matrix(location)
    elif layout := _layout(head):
        yield by_position(read_lines(location), layout.split(), _field(head))
    else:
        for batch in read_batches(location, ["model", "session", *values], header_optional=True):
            yield _with_session(batch.rename({"session": "segment"})) if re.match(_NIST_HEADER, head[0]) else batch


def _with_session(table: pl.DataFrame) -> pl.DataFrame:
    if "segment" not in table.columns:
        return table
    side = pl.col("side") if "side" in table.columns else pl.lit(None, pl.String)
    return table.select(FILE, ROW, pl.exclude(FILE, ROW), session=nist_session(pl.col("segment"), side))


def _head(location: Location) -> list[str] | None:
    """Read the first lines in lower case, or return None for HDF5. Layouts show in ASCII, so the rest may be lost."""
    try:
        with location.open() as file:
            data = file.read(1 << 14)
    except OSError as error:
        raise SupervoxError(f"{location}: {cause(error)}") from None
    if data.startswith(bosaris.MAGIC):
        return None
    text = data.decode(json.detect_encoding(data), "replace").lower()
    return [line.strip() for line in text.splitlines() if line.strip()][:50] or [""]


def _is_named(head: list[str]) -> bool:
    return head[0].startswith("par1") or any(
        re.search(r"(^|[\s,;|\"])model([_ ]?id)?($|[\s,;|\"])", line) for line in head
    )


def _field(head: list[str]) -> str:
    line = head[:2][-1]
    return CELL if "," in line and len(line.split()) <= line.count(",") + 1 else WORD


def _layout(head: list[str]) -> str:
    """Name the fields of a known layout. There are none if the table has a header or is `model session value`."""
    if re.match(_NIST_HEADER, head[0]) or any(
        re.search(r"\bmodel\b.*\bsession\b|\bsession\b.*\bmodel\b", line) for line in head
    ):
        return ""
    words = " ".join(re.findall(_field(head), head[:2][-1]))
    return next((layout for pattern, layout in _LAYOUTS.items() if re.fullmatch(pattern, words)), "")
