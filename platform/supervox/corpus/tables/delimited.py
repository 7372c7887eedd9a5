"""Delimited text, a batch at a time: finding the header and the separator, and naming broken rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import IO, NamedTuple

import polars as pl

from supervox.errors import SupervoxError, listing
from supervox.storage import Location, encoding_of

BATCH_BYTES = 32 << 20

_SEPARATORS = ",;\t| "
_MAX_TITLE_LINES = 50
_LONGEST_HEADER = 100_000
_PLAIN = bytes(range(ord("!"), 127)).translate(None, b"'\"") + b"\n"

type Naming = Callable[[Sequence[str]], list[str]]


class RawRows(NamedTuple):
    """One batch of a table's cells, before they are trimmed and checked."""

    cells: pl.DataFrame
    names: list[str]
    first_row: int
    plain: bool = False  # no cell can be padded, quoted or guarded, or hold a control character


def read_delimited(
    location: Location,
    file: IO[bytes],
    required: Sequence[str],
    names_of: Naming,
    *,
    header_optional: bool,
) -> Iterator[RawRows]:
    sample = file.read(BATCH_BYTES)
    file.seek(0)
    encoding = encoding_of(sample if len(sample) < BATCH_BYTES else sample[: sample.rfind(b"\n")])
    stream = io.TextIOWrapper(file, encoding)
    blocks = iter(lambda: stream.read(BATCH_BYTES) + stream.readline(), "")
    lines = next(blocks, "").split("\n", _MAX_TITLE_LINES + 1)
    row, separator, names = _find_header(location, lines, required, names_of, header_optional)
    for body in chain(["\n".join(lines[row:])], blocks):
        plain = not body.encode().translate(None, _PLAIN + separator.encode())
        cells = _parse(location, body, separator, len(names), row + 1)
        yield RawRows(cells, names, row + 1, plain)
        row += len(cells) if plain else body.count("\n")


def _find_header(
    location: Location, lines: list[str], required: Sequence[str], names_of: Naming, header_optional: bool
) -> tuple[int, str, list[str]]:
    """Return the header's row, the separator and the column names, from the first line that names those required."""
    filled = [
        (row, line[:_LONGEST_HEADER].split("\n")[0].strip(" ")) for row, line in enumerate(lines, 1) if line.strip()
    ]
    nearest: set[str] = set()
    for (row, line), (_, following) in zip(filled, [*filled[1:], (0, "")], strict=False):
        for separator in _SEPARATORS:
            names = names_of(_cells(line, separator))
            found = set(required) & set(names)
            # A title may mention the columns too, so spaces separate only if the next line agrees.
            if len(found) == len(required) and (separator != " " or len(following.split()) == len(names)):
                return row, separator, names
            nearest = max(nearest, found, key=len)
    if header_optional and filled and not nearest:
        for separator in _SEPARATORS:
            if len(_cells(filled[0][1], separator)) == len(required):
                return 0, separator, list(required)
    absent = [name for name in required if name not in nearest] or required
    raise SupervoxError(f"{location} has no column named {listing(absent)}. Its header must name {listing(required)}")


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _parse(location: Location, body: str, separator: str, columns: int, first_row: int) -> pl.DataFrame:
    if separator == " " and ("  " in body or "\n " in body or body.startswith(" ")):
        body = re.sub(r"(?m)^ +| +(?= )", "", body)
    elif separator != " " and '"' in body and f'{separator} "' in body:
        body = _requote(body, separator)
    with suppress(pl.exceptions.PolarsError):
        return _read(body, separator, columns)
    body = re.sub(f"(?m){re.escape(separator)}+$", "", body)
    try:
        return _read(body, separator, columns)
    except pl.exceptions.PolarsError:
        raise SupervoxError(f"{location}: {_diagnose(body, separator, columns, first_row)}") from None


def _read(body: str, separator: str, columns: int) -> pl.DataFrame:
    numbered = (separator.join(map(str, range(columns))) + "\n" + body).encode()
    return pl.read_csv(numbered, separator=separator, infer_schema=False)


def _requote(body: str, separator: str) -> str:
    """Remove spaces before opening quotes, since Polars would take such a quote for part of the value."""
    rewritten = io.StringIO()
    rows = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True)
    csv.writer(rewritten, delimiter=separator, lineterminator="\n").writerows(rows)
    return rewritten.getvalue()


def _diagnose(body: str, separator: str, columns: int, first_row: int) -> str:
    """Name the rows that Polars could not read, since it does not."""
    reader = csv.reader(io.StringIO(body), delimiter=separator, strict=True)
    long_rows = []
    row = first_row
    try:
        for cells in reader:
            if len(cells) > columns:
                long_rows.append(f"row {row}")
            row = first_row + reader.line_num
    except csv.Error:
        return f"an open or stray quote: row {row}"
    return f"more cells than the header names: {listing(long_rows)}" if long_rows else "a cell holds a stray quote"
