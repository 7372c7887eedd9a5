"""Other programs' lists, whose fields are known by position and not by a header."""

import gzip
import zlib
from collections.abc import Sequence

import polars as pl

from supervox.corpus.tables.table import FILE, ROW, refuse, with_origin
from supervox.errors import SupervoxError
from supervox.storage import Location, encoding_of, read_bytes

WORD, CELL = r"\S+", r"[^\s,]+"  # the patterns of one field


def read_text(location: Location) -> str:
    data = read_bytes(location)
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        return data.decode(encoding_of(data)).replace("\r\n", "\n").replace("\r", "\n")
    except (UnicodeError, OSError, EOFError, zlib.error) as error:
        raise SupervoxError(f"{location} cannot be read as text: {error}") from None


def read_lines(location: Location) -> pl.DataFrame:
    """Read the lines that are not blank into a column named `line`."""
    lines = pl.Series("line", read_text(location).split("\n")).str.strip_chars().to_frame()
    return with_origin(lines, location).filter(pl.col("line") != "")


def read_fields(location: Location, layout: str, field: str = WORD) -> pl.DataFrame:
    return split_fields(read_lines(location), layout.split(), field)


def split_fields(lines: pl.DataFrame, names: Sequence[str], field: str = WORD) -> pl.DataFrame:
    """Name each line's fields. `_` is skipped, a name that ends in `?` may be absent, and further fields are left."""
    table = lines.select(FILE, ROW, fields=pl.col("line").str.extract_all(field))
    needed = [name for name in names if not name.endswith("?")]
    short = pl.col("fields").list.len() < len(needed)
    refuse(table, short, f"too few fields for the layout `{' '.join(needed)}`")
    named = {
        name.rstrip("?"): pl.col("fields").list.get(at, null_on_oob=True)
        for at, name in enumerate(names)
        if name not in ("_", "_?")
    }
    return table.filter(~short).select(FILE, ROW, **named)


def with_numbers(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    for column in columns:
        number = pl.col(column).str.replace_many([",", "\N{MINUS SIGN}"], [".", "-"]).cast(pl.Float64, strict=False)
        faulty = pl.col(column).is_not_null() & ~number.is_finite().fill_null(False)
        refuse(table, faulty, f"a {column} must be a finite number", column)
        table = table.with_columns(number)
    return table
