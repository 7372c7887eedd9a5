"""Scores and artifacts as other tools read them. Nothing is overwritten, and no file is seen half written."""

import math
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import xarray as xr

from supervox.arrays import Array
from supervox.corpus.embeddings.kaldi_archive import write_archive
from supervox.errors import SupervoxError, listing
from supervox.report.score_files import to_zarr
from supervox.storage import cause

_CHUNK_CELLS = 1 << 22


@contextmanager
def drafts(*paths: Path) -> Iterator[list[Path]]:
    """Where to write files of one folder. Those that are written get their names together, at the end."""
    if taken := [path for path in paths if os.path.lexists(path)]:
        raise SupervoxError(f"{listing(taken)} already exists. Remove it, or choose another name")
    try:
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=paths[0].parent, prefix=".unfinished-") as folder:
            yield [Path(folder, path.name) for path in paths]
            for draft in list(Path(folder).iterdir()):
                draft.rename(paths[0].with_name(draft.name))
    except OSError as error:
        raise SupervoxError(f"Cannot write {paths[0]}: {cause(error)}") from None


def write_kaldi_scores(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        for batch in batches:
            ids = pl.concat([batch["model"], batch["session"]])
            if spaced := sorted(set(ids.filter(ids.str.contains(r"\s")))):
                raise SupervoxError(f"Kaldi's ids cannot hold spaces: {listing(spaced)}")
            rows = batch.select("model", "session", "score")
            rows.write_csv(file, separator=" ", include_header=False, quote_style="never")


def write_ark(archive: Path, script: Path, name: str, dataset: xr.Dataset, variable: str | None) -> None:
    """Write Kaldi's ark and scp of a variable, by default the largest, with an entry for each session or model."""
    offered = {
        str(key): values
        for key, values in dataset.items()
        if values.ndim in (2, 3) and values.dims[0] in ("session", "model", "frame")
    }
    if not offered:
        raise SupervoxError("This artifact has no vector or matrix for each session or model. Export it as zarr")
    if (variable := variable or max(offered, key=lambda key: offered[key].size)) not in offered:
        raise SupervoxError(f"There is no variable {variable} to export. Use {listing(offered)}")
    with archive.open("wb") as first, script.open("wb") as second:
        write_archive(first, second, name, _entries(dataset, offered[variable]))


def write_plain_zarr(path: Path, dataset: xr.Dataset) -> None:
    """Write chunks of whole rows, of a size that does not depend on how the store cut its parts."""
    plain = dataset.drop_encoding()
    for name, values in dataset.variables.items():
        if values.chunks and values.ndim:
            rows = max(1, _CHUNK_CELLS // max(1, math.prod(values.shape[1:])))
            plain[name] = values.chunk(dict.fromkeys(values.dims, -1) | {values.dims[0]: rows})
    to_zarr(path, plain)


def _entries(dataset: xr.Dataset, values: xr.DataArray) -> Iterator[tuple[str, Array]]:
    """Each id with its values, read a part at a time. A session's frames are never in two parts."""
    ragged = values.dims[0] == "frame"
    ids = dataset["session" if ragged else values.dims[0]].values
    counts = dataset["frame_count"].compute(scheduler="threads").values if ragged else np.ones(len(ids), int)
    edges = np.cumsum([0, *(values.chunks[0] if values.chunks else [len(values)])])
    block = np.empty((0, *values.shape[1:]))
    first = 0
    for name, end, count in zip(ids, np.cumsum(counts), counts, strict=True):
        if end > first + len(block):
            first = end - count
            block = values[first : edges[np.searchsorted(edges, end)]].compute(scheduler="threads").values
        rows = block[end - count - first : end - first]
        yield str(name), rows if ragged else rows[0]
