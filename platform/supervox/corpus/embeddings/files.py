"""Embeddings that another program extracted, from Kaldi's, NumPy's and Parquet files."""

import io
import posixpath
import zipfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import polars.selectors as cs

from supervox.arrays import Array
from supervox.corpus.embeddings.kaldi_archive import read_vectors
from supervox.corpus.tables import read_lines, refuse, standard_names
from supervox.errors import SupervoxError, listing
from supervox.storage import Location, overlapped, read_bytes

SUFFIXES = ".scp", ".ark", ".npz", ".npy", ".parquet"
MAX_VALUES = 4096
"""The most dimensions that an embedding may have."""

_MAX_BYTES = 16 << 30  # of one file


class Embeddings(NamedTuple):
    ids: list[str]
    vectors: Array

    @classmethod
    def stacked(cls, ids: Sequence[str], vectors: Sequence[Array], source: object) -> Self:
        """Stack vectors of one size as rows. A vector may come as a matrix of one row."""
        if not len(ids):
            raise SupervoxError(f"{source} holds no embedding")
        if several := [name for name, row in zip(ids, vectors, strict=True) if row.size != max(row.shape, default=0)]:
            raise SupervoxError(f"{source}: an embedding is one vector, but these are not: {listing(several)}")
        require_one_size(ids, [vector.size for vector in vectors], source)
        return cls(list(ids), np.concatenate([vector.ravel() for vector in vectors]).reshape(len(ids), -1))


def read_embeddings(location: Location) -> Embeddings:
    readers = {
        ".scp": _read_script,
        ".ark": _read_archive,
        ".npz": _read_npz,
        ".npy": _read_npy,
        ".parquet": _read_parquet,
    }
    suffix = posixpath.splitext(location.name)[1].lower()
    try:
        ids, vectors = readers.get(suffix, _read_folder)(location)
    except (ValueError, EOFError, OSError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        pickled = "pickle" in str(error)
        reason = "it holds Python objects, which are unsafe to load. Save numbers, and ids as str" if pickled else error
        raise SupervoxError(f"{location} cannot be read as embeddings: {reason}") from None
    if vectors.dtype.kind not in "fiu" or vectors.ndim != 2 or not 2 <= vectors.shape[1] <= MAX_VALUES:
        raise SupervoxError(
            f"{location} holds {vectors.dtype} of shape {vectors.shape}. Give rows of 2 to {MAX_VALUES:,} numbers"
        )
    if len(ids) != len(vectors) or not len(ids):
        raise SupervoxError(f"{location} has {len(vectors):,} rows for {len(ids):,} ids")
    return Embeddings(ids, vectors if vectors.dtype.kind == "f" else vectors.astype(np.float32))


def require_one_size(names: Sequence[str], sizes: Sequence[int], source: object) -> None:
    if len(set(sizes)) > 1:
        [(usual, _)] = Counter(sizes).most_common(1)
        others = (f"{name} ({size})" for name, size in zip(names, sizes, strict=True) if size != usual)
        raise SupervoxError(f"{source}: embeddings have {usual} values, but not these: {listing(others)}")


def _bytes(location: Location) -> bytes:
    if location.exists() and location.state().size > _MAX_BYTES:
        raise SupervoxError(f"{location} is over the limit of {_MAX_BYTES >> 30} GiB. Split it, and name each file")
    return read_bytes(location)


def _read_archive(location: Location) -> Embeddings:
    entries = read_vectors(_bytes(location)).values()
    return Embeddings.stacked([key for key, _ in entries], [values for _, values in entries], location)


def _read_script(location: Location) -> Embeddings:
    lines = read_lines(location).with_columns(
        pl.col("line").str.extract_groups(r"^(?<id>\S+)\s+(?<ark>.+):(?<at>\d{1,18})$").struct.unnest()
    )
    refuse(lines, pl.col("id").is_null(), "expected `id archive:offset`; commands are never run")
    ids, vectors = [], []
    for (name,), rows in lines.group_by("ark", maintain_order=True):
        archive = _find_archive(location, name)
        entries = read_vectors(_bytes(archive))
        offset = pl.col("at").cast(pl.Int64)
        refuse(rows, ~offset.is_in(list(entries)), f"{archive} has no entry at the offset of", "id")
        if archive not in _places(location, name):  # another archive of that name would have the same offsets
            keys = offset.replace_strict({at: key for at, (key, _) in entries.items()})
            refuse(rows, keys != pl.col("id"), f"{name} is gone, and {archive} has other ids in the place of", "id")
        ids += rows["id"].to_list()
        vectors += [entries[at][1] for at in rows.select(offset).to_series()]
    return Embeddings.stacked(ids, vectors, location)


def _places(script: Location, name: str) -> list[Location]:
    """List where an archive may lie. Kaldi's paths start at the recipe's folder, somewhere above the script."""
    name = name.replace("\\", "/")
    heights = range(1 if posixpath.isabs(name) or "://" in name else max(name.count("/"), 2) + 1)
    return [script.parent / ("../" * height + name) for height in heights]


def _find_archive(script: Location, name: str) -> Location:
    """Find a script's archive where the script says, or beside it in case both were moved."""
    for place in [*_places(script, name), script.parent / posixpath.basename(name.replace("\\", "/"))]:
        if place.exists():
            return place
    raise SupervoxError(f"{script} names the archive {name}, which is not found from its folder or those just above")


def _read_npz(location: Location) -> Embeddings:
    """Read an array under each id, or one array of ids and one of rows."""
    archive = np.load(io.BytesIO(_bytes(location)))
    if isinstance(archive, np.ndarray):
        raise ValueError("it is a .npy file")
    arrays = dict(archive)
    texts = [array for array in arrays.values() if array.dtype.kind in "US"]
    named = dict(zip(standard_names(list(arrays)), arrays.values(), strict=True))
    ids = named.get("session", named.get("ids", texts[0] if len(texts) == 1 else None))
    if ids is None and not texts:
        return Embeddings.stacked(list(arrays), list(arrays.values()), location)
    tables = [array for array in arrays.values() if array.ndim == 2]
    if ids is None or ids.ndim != 1 or len(tables) != 1:
        raise ValueError(f"of its arrays {listing(arrays)}, one must be `ids`, and only one a matrix")
    return Embeddings([name.decode() if isinstance(name, bytes) else str(name) for name in ids.tolist()], tables[0])


def _read_npy(location: Location) -> Embeddings:
    """Read a matrix and the list of ids beside it. Rows are never matched to sessions by their order alone."""
    names = location.parent / (location.name[:-4] + (".TXT" if location.name.endswith(".NPY") else ".txt"))
    if not names.exists():
        raise SupervoxError(f"{location} needs the session id of each row, one to a line, in {names}")
    return Embeddings(read_lines(names)["line"].to_list(), np.atleast_2d(_load(location).squeeze()))


def _read_folder(location: Location) -> Embeddings:
    """Read a .npy file for each session, named after it."""
    if not (paths := [path for path in location.files() if path.lower().endswith(".npy")]):
        raise SupervoxError(f"{location} is neither a folder of .npy files nor one of: {listing(SUFFIXES)}")
    vectors = overlapped(lambda path: _load(location / path), paths)
    return Embeddings.stacked([path[:-4] for path in paths], vectors, location)


def _load(location: Location) -> Array:
    return np.asarray(np.lib.format.read_array(io.BytesIO(_bytes(location))))


def _read_parquet(location: Location) -> Embeddings:
    """Read a `session` column, with one column of lists or with a column of numbers for each dimension."""
    table = pl.read_parquet(_bytes(location))
    named = dict(zip(standard_names(table.columns), table, strict=True))
    if (sessions := named.get("session", named.get("id"))) is None:
        raise ValueError("it has no column named session")
    ids = sessions.cast(pl.String).fill_null("").to_list()
    lists = table.select(cs.list() | cs.array())
    if lists.width > 1:
        raise ValueError(f"it has several columns of lists: {listing(lists.columns)}")
    if lists.width:
        column = lists.to_series().cast(pl.List(pl.Float32))
        require_one_size(ids, column.list.len().fill_null(0).to_list(), location)
        return Embeddings(ids, column.explode().to_numpy().reshape(len(ids), -1))
    stems: dict[str, dict[int, str]] = defaultdict(dict)
    for name in table.select(cs.numeric()).columns:  # such as x0, x1, ...; a duration is not among them
        if (stem := name.rstrip("0123456789")) != name:
            stems[stem][int(name[len(stem) :])] = name
    if len(stems) != 1:
        raise ValueError("it needs one column of lists, or one run of numbered columns such as x0, x1, ...")
    [columns] = stems.values()
    return Embeddings(ids, table.select(columns[at] for at in sorted(columns)).to_numpy())
