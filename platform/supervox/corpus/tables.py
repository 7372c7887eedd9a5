"""Tables as people save them. Every cell stays text, and every row remembers where it came from."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

import polars as pl

from supervox.corpus.documents import as_text, read_bytes
from supervox.corpus.files import Location
from supervox.errors import SupervoxError, listing

FILE, ROW = "_file", "_row"

_SEPARATORS = ",;\t| "
_MOST_TITLE_LINES = 50


def read_table(location: Location, required: Sequence[str]) -> pl.DataFrame:
    """Read CSV or Parquet. Column names are lower case, and an empty cell is null."""
    data = read_bytes(location)
    try:
        if data.startswith(b"PAR1"):
            table = pl.read_parquet(data)
            names, first_row = table.columns, 1
            table = table.cast(pl.String)
        else:
            table, names, first_row = _read_delimited(location, data, required)
    except pl.exceptions.PolarsError as error:
        raise SupervoxError(f"{location} cannot be read as a table: {str(error).splitlines()[0]}") from None

    names = [_column_name(name) for name in names]
    if repeated := {name for name in names if name and (names.count(name) > 1 or name in (FILE, ROW))}:
        raise SupervoxError(f"{location} has more than one column named {listing(sorted(repeated))}")
    if absent := [name for name in required if name not in names]:
        raise SupervoxError(f"{location} has no column named {listing(absent)}")
    cells = [pl.nth(i).str.strip_chars().replace("", None).alias(name) for i, name in enumerate(names) if name]
    table = table.select(cells).with_row_index(ROW, first_row)
    table = table.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    if table.is_empty():
        raise SupervoxError(f"{location} has no rows under its header")
    table = table.with_columns(pl.lit(str(location), pl.Categorical).alias(FILE))
    for name in required:
        refuse(table, pl.col(name).is_null(), f"the {name} is empty")
        refuse(table, pl.col(name).str.contains(r"\p{Cc}"), f"the {name} holds a control character or an open quote")
    return table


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
        messages.append(f"{file}: {problem}: {listing(places.to_series())}")
    raise SupervoxError("\n".join(messages))


def standardise(
    table: pl.DataFrame, column: str, spellings: Mapping[str, str], *, optional: bool = True
) -> pl.DataFrame:
    """Map a column's spellings, listed with spaces between them, to their standard values."""
    meanings = {word: value for value, words in spellings.items() for word in (value, *words.split())}
    typed = pl.col(column).str.to_lowercase().str.replace_all(r"[-_ ]", "")
    unknown = ~typed.is_in(list(meanings)).fill_null(optional)
    choices = " or ".join(value for value in spellings if value)
    refuse(table, unknown, f"unknown {column}; use {choices}", "session", column)
    return table.with_columns(typed.replace(meanings).replace("", None))


def _read_delimited(location: Location, data: bytes, required: Sequence[str]) -> tuple[pl.DataFrame, list[str], int]:
    text = io.StringIO(as_text(location, data), newline=None)
    header_row, separator, names = _find_header(location, text, required)
    body = text.read()
    if separator == " ":
        body = re.sub(r"(?m)^ +| +$| +(?= )", "", body)
    elif f'{separator} "' in body:
        body = _requote(body, separator)
    if f"{separator}\n" in body or body.endswith(separator):
        body = re.sub(f"(?m){re.escape(separator)}+$", "", body)
    numbered = (separator.join(map(str, range(len(names)))) + "\n" + body).encode()
    try:
        return pl.read_csv(numbered, separator=separator, infer_schema=False), names, header_row + 1
    except pl.exceptions.PolarsError:
        raise SupervoxError(f"{location}: {_diagnose(body, separator, len(names), header_row + 1)}") from None


def _diagnose(body: str, separator: str, columns: int, first_row: int) -> str:
    """Polars does not say which row it could not read."""
    reader = csv.reader(io.StringIO(body), delimiter=separator, strict=True)
    long_rows, row = [], first_row
    try:
        for cells in reader:
            long_rows += [f"row {row}"] * (len(cells) > columns)
            row = first_row + reader.line_num
    except csv.Error:
        return f"an open or stray quote: row {row}"
    return f"more cells than the header names: {listing(long_rows)}" if long_rows else "a cell holds a stray quote"


def _find_header(location: Location, text: io.StringIO, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line that names the required columns also shows the separator."""
    nearest: set[str] = set()
    for row in range(1, _MOST_TITLE_LINES + 2):
        line = text.readline()[:100_000].strip("\n ")
        for separator in _SEPARATORS:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            found = set(required) & set(map(_column_name, names))
            # A title may mention the columns too, so spaces separate only where nothing else could.
            if len(found) == len(required) and (separator != " " or _spaces_separate(text, names)):
                return row, separator, names
            nearest = max(nearest, found, key=len)
    absent = [name for name in required if name not in nearest] or required
    raise SupervoxError(f"{location} has no column named {listing(absent)}. Its header must name {listing(required)}")


def _spaces_separate(text: io.StringIO, names: list[str]) -> bool:
    position = text.tell()
    following = next((line for line in text if line.strip()), "")
    text.seek(position)
    return len(following.split()) == len(names)


def _requote(body: str, separator: str) -> str:
    """Polars takes a quote after a space for part of the value."""
    rewritten = io.StringIO()
    rows = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True)
    csv.writer(rewritten, delimiter=separator, lineterminator="\n").writerows(rows)
    return rewritten.getvalue()


def _column_name(typed: str) -> str:
    return typed.strip().lower()
