"""The output folder. A run replaces an earlier run's files together, and touches no others."""

import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import dask.config
import numpy as np
import polars as pl
import tomli_w
import xarray as xr
from zarr.codecs import ZstdCodec

from supervox.corpus.files import cause
from supervox.errors import SupervoxError, listing
from supervox.pipeline.commands import Outcome

ARTIFACTS = "artifacts.json"
MOST_CSV_ROWS = 20_000_000

_OWN = (
    ARTIFACTS,
    "resolved-recipe.toml",
    "scores.zarr",
    "scores.csv",
    "metrics.json",
    "skipped_sessions.csv",
    "skipped_trials.csv",
)
_CHUNK_TRIALS = 1 << 20
_CHUNK_SIDE = 1024
# What a spreadsheet would run. A sign before a plain word, as in the id -x7Qa, can call nothing.
_FORMULA = r"^([=@]|[+-].*[^\w./-])"


class OutputFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Checks now what would otherwise fail after all the computing."""
        if "://" in os.fspath(path):
            raise SupervoxError("--out must be a local folder; only the store may be a URL")
        self.path = Path(path).expanduser()
        nearest = next(each for each in (self.path.absolute(), *self.path.absolute().parents) if each.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise SupervoxError(f"Cannot write to {self.path}: {nearest} is not a writable folder")
        if system_url(self.path) is None and (foreign := [name for name in _OWN if (self.path / name).exists()]):
            raise SupervoxError(
                f"{self.path} holds {listing(foreign)}, which supervox did not write. Choose another --out"
            )

    def write(
        self, outcome: Outcome, urls: dict[str, str], scores: xr.Dataset | None, metrics: dict[str, Any] | None
    ) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path, prefix=".unfinished-") as temporary:
                _fill(Path(temporary), outcome, urls, scores, metrics)
                self._replace_with(Path(temporary))
        except OSError as error:
            raise SupervoxError(
                f"Cannot write to {self.path}: {cause(error)}. The results are stored; run again"
            ) from None

    def _replace_with(self, draft: Path) -> None:
        for name in _OWN[1:]:
            if (self.path / name).exists():
                (self.path / name).rename(draft / f"earlier-{name}")
        for name in _OWN:
            if (draft / name).exists():
                (draft / name).replace(self.path / name)


def system_url(folder: Path) -> str | None:
    """The system that a folder's run trained or used, if supervox wrote the folder."""
    try:
        return str(json.loads((folder / ARTIFACTS).read_bytes())["system"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _fill(
    folder: Path, outcome: Outcome, urls: dict[str, str], scores: xr.Dataset | None, metrics: dict[str, Any] | None
) -> None:
    (folder / ARTIFACTS).write_text(json.dumps(urls, indent=2) + "\n")
    (folder / "resolved-recipe.toml").write_bytes(
        tomli_w.dumps(outcome.system.recipe.model_dump(exclude_none=True)).encode()
    )
    if metrics is not None:
        (folder / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
    if not outcome.skipped_sessions.is_empty():
        _write_csv(folder / "skipped_sessions.csv", [outcome.skipped_sessions])
        if outcome.scores is not None:
            _write_csv(folder / "skipped_trials.csv", [outcome.skipped_trials])
    if scores is not None and outcome.scores is not None:
        _write_zarr(folder / "scores.zarr", scores)
        if scores["score"].size <= MOST_CSV_ROWS:
            trials = outcome.scores.trials
            tables = _matrix_rows(scores["score"]) if trials is None else [trials.select("model", "session", "score")]
            _write_csv(folder / "scores.csv", tables)


def _write_zarr(path: Path, scores: xr.Dataset) -> None:
    size = _CHUNK_TRIALS if "trial" in scores.dims else _CHUNK_SIDE
    encoding = {
        name: {"chunks": [min(size, each) for each in values.shape], "compressors": [ZstdCodec(level=1, checksum=True)]}
        for name, values in scores.variables.items()
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")  # without it, xarray warns on reading
        lazy = scores.chunk(size) if scores.chunks else scores
        with dask.config.set(scheduler="threads"):  # the folder is the driver's, whatever client is the default
            lazy.to_zarr(path, zarr_format=3, encoding=encoding, write_empty_chunks=True)


def _matrix_rows(matrix: xr.DataArray) -> Iterator[pl.DataFrame]:
    models, sessions = (pl.Series(name, matrix[name].values.tolist()).to_frame() for name in ("model", "session"))
    scores = matrix.compute(scheduler="threads").values
    for first in range(0, len(models), _CHUNK_SIDE):
        cells = models[first : first + _CHUNK_SIDE].join(sessions, how="cross", maintain_order="left_right")
        yield cells.with_columns(score=np.ravel(scores[first : first + _CHUNK_SIDE]))


def _write_csv(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        for at, table in enumerate(tables):
            table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1")).write_csv(file, include_header=at == 0)
