"""A run's scores as Zarr and CSV, and any scores back as batches."""

import warnings
from collections.abc import Hashable, Iterable, Iterator
from itertools import product
from pathlib import Path

import dask.config
import numpy as np
import polars as pl
import xarray as xr
from zarr.codecs import ZstdCodec

from supervox.corpus.lists.trial_files import read_trials
from supervox.corpus.tables import with_formula_guard
from supervox.errors import SupervoxError
from supervox.storage import Location, Url

_CHUNK_TRIALS = 1 << 20
_CHUNK_SIDE = 1024


def write_zarr(path: Path, scores: xr.Dataset) -> None:
    size = _CHUNK_TRIALS if "trial" in scores.dims else _CHUNK_SIDE
    encoding: dict[Hashable, dict[str, object]] = {
        name: {
            "chunks": [min(size, length) for length in values.shape],
            "compressors": [ZstdCodec(level=1, checksum=True)],
        }
        for name, values in scores.variables.items()
    }
    to_zarr(path, scores.chunk(size) if scores.chunks else scores, encoding)


def to_zarr(path: Path, dataset: xr.Dataset, encoding: dict[Hashable, dict[str, object]] | None = None) -> None:
    # The folder is the driver's, whatever client is the default.
    with warnings.catch_warnings(), dask.config.set(scheduler="threads"):
        warnings.filterwarnings("ignore", "Consolidated metadata")  # without it, xarray warns on reading
        dataset.to_zarr(path, zarr_format=3, encoding=encoding, write_empty_chunks=True)


def write_csv(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        for at, table in enumerate(tables):
            table.with_columns(with_formula_guard(pl.col(pl.String))).write_csv(file, include_header=at == 0)


def score_rows(scores: xr.Dataset) -> Iterator[pl.DataFrame]:
    """The scores as tables of `model`, `session` and `score`, a block at a time."""
    listed = "trial" in scores.dims
    steps = {"trial": _CHUNK_TRIALS} if listed else {"model": _CHUNK_SIDE, "session": 4 * _CHUNK_SIDE}
    for starts in product(*(range(0, scores.sizes[name], step) for name, step in steps.items())):
        block = scores["score"].isel(
            {name: slice(at, at + steps[name]) for name, at in zip(steps, starts, strict=True)}
        )
        models, sessions = (pl.Series(name, block[name].values.tolist()).to_frame() for name in ("model", "session"))
        cells = models.hstack(sessions) if listed else models.join(sessions, how="cross", maintain_order="left_right")
        yield cells.with_columns(score=np.ravel(block.compute(scheduler="threads").values))


def read_scores(url: Url) -> tuple[Iterator[pl.DataFrame], bool]:
    """Batches of scores, and whether they are log-likelihood ratios. A run says; a table is taken to be."""
    path = Path(url).expanduser()
    if not path.is_dir():
        return read_trials(Location.of(url), "score"), True
    found = next((group for group in (path / "scores.zarr", path) if (group / "score/zarr.json").exists()), None)
    if found is None:
        raise SupervoxError(f"{path} holds no scores.zarr. Name a run's output folder, or a table of scores")
    dataset = xr.open_zarr(found, chunks=None)
    # A lost chunk reads as NaN, and is then reported as scores that are absent.
    batches = (batch.filter(pl.col("score").is_finite()) for batch in score_rows(dataset))
    return batches, bool(dataset.attrs.get("calibrated"))
