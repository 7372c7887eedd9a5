"""An imported corpus as a catalog's folder."""

from collections.abc import Sequence

import polars as pl
import tomli_w

from supervox.corpus.importers.source import Imported
from supervox.corpus.tables import FILE, LISTS, ROW, with_formula_guard
from supervox.errors import SupervoxError, listing
from supervox.storage import Location, cause, overlapped

_FIRST = ("model", "session", "path", "label", "speaker", "gender", "role", "recording", "side", "start", "end")


def require_free(folder: Location) -> None:
    names = ["catalog.toml", *(f"{name}.csv" for name in ("sessions", *LISTS))]
    if taken := [name for name in names if (folder / name).exists()]:
        raise SupervoxError(f"{folder} already holds {listing(taken)}. Import into another folder")


def absent_audio(imported: Imported) -> list[str]:
    """List the audio files that do not exist. Listing a bucket is far quicker than asking for each file."""
    root = imported.audio_root
    listed = set(root.files()) if root.origin else set()
    unsure = [path for path in imported.sessions["path"].unique().sort() if path not in listed]
    remote = root.origin or any("://" in path for path in unsure)
    found = (overlapped if remote else map)(lambda path: (root / path).exists(), unsure)
    return [str(root / path) for path, exists in zip(unsure, found, strict=True) if not exists]


def write_catalog(folder: Location, imported: Imported, background: Sequence[Location]) -> None:
    tables = {"sessions": imported.sessions} | imported.lists
    described = {"audio_root": str(imported.audio_root), "background": [str(catalog) for catalog in background]}
    described |= {name: f"{name}.csv" if name in tables else "" for name in ("sessions", *LISTS)}
    try:
        for name, table in tables.items():
            (folder / f"{name}.csv").write(_as_csv(table))
        (folder / "catalog.toml").write(tomli_w.dumps(described).encode())
    except OSError as error:
        raise SupervoxError(f"Cannot write to {folder}: {cause(error)}") from None


def _as_csv(table: pl.DataFrame) -> bytes:
    filled = [name for name in table.columns if name not in (FILE, ROW) and not table[name].is_null().all()]
    table = table.select(sorted(filled, key=lambda name: _FIRST.index(name) if name in _FIRST else len(_FIRST)))
    return table.with_columns(with_formula_guard(pl.col(pl.String))).write_csv().encode()
