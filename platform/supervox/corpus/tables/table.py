"""Tables as people save them. Every cell stays text, and every row remembers where it came from."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import IO

import polars as pl

from supervox.corpus.tables.delimited import BATCH_BYTES, RawRows, read_delimited
from supervox.errors import MAX_NAMES, SupervoxError, listing
from supervox.storage import Location, cause

FILE, ROW = "_file", "_row"  # the columns that say where a row came from
MAX_ROWS = 100_000_000
"""The most rows that a table may have if it is held whole."""

LISTS = ("enroll", "trials", "probes")
LABELS = {
    "target": "tgt tar true t yes y 1 1.0 same genuine knowntarget",
    "nontarget": "non nontgt imp impostor imposter false f no n 0 0.0 -1 different",
}

_PACKED = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"  # zip (also xlsx), xls, gzip
_OTHER_NAMES = {
    "model": "modelid",
    "session": "sessionid segment segmentid utt uttid utterance utteranceid",
    "path": "filepath audiopath file filename wav",
    "speaker": "speakerid subjectid spk spkid",
    "gender": "sex",
    "score": "llr",
    "label": "targettype",
}
_PARQUET_ROWS = 1 << 21
_FORMULA = r"[=@]|[+-].*[^\w./-]"  # a sign before a plain word, as in the id -x7Qa, can call nothing


_faults: ContextVar[list[str] | None] = ContextVar("faults", default=None)


@dataclass(frozen=True)
class HeldTable(Location):
    """A table that an importer made, which is read wherever a file could be."""

    table: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False, compare=False)


def read_table(location: Location, required: Sequence[str], most: int = MAX_ROWS) -> pl.DataFrame:
    """Read CSV or Parquet. Column names are lower case, and an empty cell is null."""
    return pl.concat(read_batches(location, required, most=most), rechunk=False)


def read_batches(
    location: Location, required: Sequence[str], *, header_optional: bool = False, most: int | None = None
) -> Iterator[pl.DataFrame]:
    if isinstance(location, HeldTable):
        yield with_origin(location.table, location)
        return
    rows = 0
    try:
        with location.open() as file:
            magic = file.read(4)
            file.seek(0)
            if magic.startswith(_PACKED):
                raise SupervoxError(f"{location} is a spreadsheet or a compressed file. Save it as CSV or Parquet")
            if most is not None and _has_more_rows(file, most, parquet=magic == b"PAR1"):
                raise SupervoxError(f"{location} has more rows than the limit of {most:,}. Split the job")
            if magic == b"PAR1":
                batches = _read_parquet(file.read())
            else:
                batches = read_delimited(location, file, required, standard_names, header_optional=header_optional)
            for batch in batches:
                table = _tidy(location, batch, required)
                rows += len(table)
                yield table
    except OSError as error:
        raise SupervoxError(f"{location}: {cause(error)}") from None
    except (pl.exceptions.PolarsError, UnicodeError, csv.Error) as error:
        raise SupervoxError(f"{location} cannot be read as a table: {str(error).splitlines()[0]}") from None
    if not rows:
        raise SupervoxError(f"{location} has no rows under its header")


def with_origin(table: pl.DataFrame, location: Location) -> pl.DataFrame:
    """Add the file and the row number, counted from 1, unless the table has them."""
    if FILE in table.columns:
        return table
    return table.with_row_index(ROW, 1).with_columns(pl.lit(str(location), pl.Categorical).alias(FILE))


def with_absent_columns(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    """Add an empty text column under each name that the table lacks."""
    return table.with_columns(pl.lit(None, pl.String).alias(name) for name in names if name not in table.columns)


@contextmanager
def collecting() -> Iterator[list[str]]:
    """Within this, `refuse` adds its message to the list and reading goes on, with the faulty rows."""
    faults: list[str] = []
    token = _faults.set(faults)
    try:
        yield faults
    finally:
        _faults.reset(token)


def refuse(table: pl.DataFrame, faulty: pl.Expr, problem: str, *shown: str) -> None:
    """Stop if any row is faulty, naming each by its number and by the columns `shown`."""
    if (rows := table.filter(faulty)).is_empty():
        return
    messages = []
    for (file,), found in rows.group_by(FILE, maintain_order=True):
        if shown:
            values = pl.concat_str([pl.col(name).fill_null("(empty)") for name in shown], separator=" ")
            names = found.group_by(values.alias("value"), maintain_order=True).agg(pl.col(ROW).first())
            places = names.select(pl.format("{} (row {})", "value", ROW))
        else:
            places = found.select(pl.format("row {}", ROW))
        more = f" and {len(places) - MAX_NAMES:,} more" if len(places) > MAX_NAMES else ""
        messages.append(f"{file}: {problem}: {listing(places.to_series().head(MAX_NAMES))}{more}")
    if (faults := _faults.get()) is None:
        raise SupervoxError("\n".join(messages))
    faults += messages


def standardise(
    table: pl.DataFrame, column: str, spellings: Mapping[str, str], *, optional: bool = True
) -> pl.DataFrame:
    """Map a column's spellings, listed with spaces between them, to their standard values."""
    meaning = meanings(spellings)
    typed = {text: re.sub(r"(?<=\w)[-_ ]", "", text.lower()) for text in table[column].unique().drop_nulls()}
    known = {text: meaning[word] or None for text, word in typed.items() if word in meaning}
    if all(known.get(text) == text for text in typed) and (optional or not table[column].has_nulls()):
        return table
    unknown = ~pl.col(column).is_in(pl.Series(list(known), dtype=pl.String).implode()).fill_null(optional)
    choices = " or ".join(value for value in spellings if value)
    refuse(table, unknown, f"unknown {column}; use {choices}", "session", column)
    return table.with_columns(pl.col(column).replace(known))


def among(column: str, values: pl.Series) -> pl.Expr:
    """Test whether a column's value is one of `values`. A null never is."""
    return pl.col(column).is_in(values.implode()).fill_null(False)


def as_label(is_target: pl.Expr) -> pl.Expr:
    return pl.when(is_target).then(pl.lit("target")).otherwise(pl.lit("nontarget"))


def with_standard_labels(trials: pl.DataFrame) -> pl.DataFrame:
    """Standardise the labels of a list that has any. A column with none in it is dropped."""
    if "label" not in trials.columns or trials["label"].is_null().all():
        return trials.drop("label", strict=False)
    return standardise(trials, "label", LABELS, optional=False)


def meanings(spellings: Mapping[str, str]) -> dict[str, str]:
    return {word: value for value, words in spellings.items() for word in (value, *words.split())}


def with_formula_guard(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before what a spreadsheet would run. Reading a table takes it off again."""
    return text.str.replace(f"^({_FORMULA})", "'$1")


def standard_names(typed: Sequence[str]) -> list[str]:
    """Put headers in lower case and under their standard names. A synonym counts only if the standard is absent."""
    names = [name.strip().lower() for name in typed]
    meaning = meanings({name: others for name, others in _OTHER_NAMES.items() if name not in names})
    words = [re.sub("[ _-]", "", name) for name in names]
    chosen = {standard: words.index(word) for word, standard in reversed(meaning.items()) if word in words}
    renamed = {place: standard for standard, place in chosen.items()}
    return [renamed.get(place, name) for place, name in enumerate(names)]


def _has_more_rows(file: IO[bytes], most: int, *, parquet: bool) -> bool:
    """Count rows without parsing them, which is far quicker than reading and takes no memory."""
    rows = -1  # the header is no row
    if parquet:
        rows = pl.scan_parquet(file.read()).select(pl.len()).collect().item()
    elif file.seek(0, 2) > 4 * most:  # a shorter file cannot hold so many
        file.seek(0)
        while rows <= most and (block := file.read(BATCH_BYTES)):
            rows += block.count(b"\n") or block.count(b"\r")
    file.seek(0)
    return rows > most


def _read_parquet(data: bytes) -> Iterator[RawRows]:
    table = pl.scan_parquet(data)
    names = standard_names(table.collect_schema().names())
    for first in range(0, table.select(pl.len()).collect().item(), _PARQUET_ROWS):
        yield RawRows(table.slice(first, _PARQUET_ROWS).cast(pl.String).collect(), names, first + 1)


def _tidy(location: Location, batch: RawRows, required: Sequence[str]) -> pl.DataFrame:
    table, names, first_row, plain = batch
    if repeated := {name for name in names if name and (names.count(name) > 1 or name in (FILE, ROW))}:
        raise SupervoxError(f"{location} has more than one column named {listing(sorted(repeated))}")
    if absent := [name for name in required if name not in names]:
        raise SupervoxError(f"{location} has no column named {listing(absent)}")
    table = table.select(pl.nth(i).alias(name) for i, name in enumerate(names) if name)
    if not plain:
        table = table.select(pl.all().str.strip_chars())
        table = table.select(pl.when(pl.col(name) != "").then(name).alias(name) for name in table.columns)
        guarded = [name for name in table.columns if table[name].str.starts_with("'").any()]
        table = table.with_columns(pl.col(name).str.replace(f"^'({_FORMULA})", "$1") for name in guarded)
    table = table.with_row_index(ROW, first_row).filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    table = table.with_columns(pl.lit(str(location), pl.Categorical).alias(FILE))
    for name in required:
        refuse(table, pl.col(name).is_null(), f"the {name} is empty")
    for name in [] if plain else required:
        refuse(table, pl.col(name).str.contains(r"\p{Cc}"), f"the {name} holds a control character or an open quote")
    return table.drop_nulls(required)
