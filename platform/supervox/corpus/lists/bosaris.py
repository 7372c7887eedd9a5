"""Keys, indexes, scores and id maps in HDF5, as BOSARIS and SIDEKIT keep them."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from supervox.corpus.tables import as_label, with_origin
from supervox.errors import SupervoxError
from supervox.storage import Location, read_bytes

MAGIC = b"\x89HDF"
MAX_CELLS = 2_000_000_000

_BLOCK_CELLS = 1 << 22
_MAX_IDS = 2**24


def read_matrix(location: Location) -> Iterator[pl.DataFrame]:
    """Yield batches of `model` and `session`, with a `score` or `label` if the file has them."""
    with _opened(location) as file:
        names = ("modelset", "segset") if "modelset" in file else ("ID/row_ids", "ID/column_ids")
        models, sessions = (_texts(file[name]) for name in names)
        mask = file["score_mask" if "scores" in file else "trial_mask"]
        _limit(location, mask.size)
        if mask.shape != (len(models), len(sessions)) or not mask.size:
            raise SupervoxError(f"{location}: its matrix is empty, or is not models by segments")
        step = max(1, _BLOCK_CELLS // len(sessions))
        blocks = [slice(first, first + step) for first in range(0, len(models), step)]
        labelled = any((mask[block] < 0).any() for block in blocks)
        for block in blocks:
            marks = mask[block]
            cells = np.nonzero(marks)
            batch = pl.DataFrame({"model": models[block.start + cells[0]], "session": sessions[cells[1]]})
            if "scores" in file:
                batch = batch.with_columns(score=file["scores"][block][cells].astype(float))
            elif labelled:
                batch = batch.with_columns(label=as_label(pl.lit(pl.Series(marks[cells] > 0))))
            yield with_origin(batch, location)


def read_id_map(location: Location) -> pl.DataFrame:
    with _opened(location) as file:
        columns = {
            "model": _texts(file["leftids"]),
            "name": _texts(file["rightids"]),
            "start": file["start"][:].astype(float),
            "end": file["stop"][:].astype(float),
        }
        return with_origin(pl.DataFrame(columns), location)


def write_scores(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    import h5py

    table = pl.concat(batch.select("model", "session", "score") for batch in batches)
    ids = {name: table[name].unique().sort() for name in ("model", "session")}
    shape = len(ids["model"]), len(ids["session"])
    _limit("A BOSARIS file of these scores", shape[0] * shape[1])
    table = table.with_columns(pl.col(name).cast(pl.Enum(names)).to_physical().cast(int) for name, names in ids.items())
    step = max(1, _BLOCK_CELLS // shape[1])
    with h5py.File(path, "w") as file:
        file["modelset"] = np.array([name.encode() for name in ids["model"]])
        file["segset"] = np.array([name.encode() for name in ids["session"]])
        layout = {"chunks": (min(step, shape[0]), shape[1]), "compression": "gzip", "fletcher32": True}
        scores = file.create_dataset("scores", shape, "f8", **layout)
        mask = file.create_dataset("score_mask", shape, "i1", **layout)
        for (block,), rows in table.group_by(pl.col("model") // step):
            span = slice(block * step, (block + 1) * step)
            cells = rows["model"].to_numpy() - span.start, rows["session"].to_numpy()
            for dataset, values in ((scores, rows["score"].to_numpy()), (mask, 1)):
                dense = dataset[span]
                dense[cells] = values
                dataset[span] = dense


@contextmanager
def _opened(location: Location) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(io.BytesIO(read_bytes(location))) as file:
            yield file
    except (OSError, KeyError, ValueError, pl.exceptions.ShapeError) as error:
        raise SupervoxError(f"{location} is damaged, or is not in the BOSARIS layout: {error}") from None


def _texts(dataset: Any) -> pl.Series:
    if dataset.size > _MAX_IDS:
        raise ValueError(f"it claims more ids than the limit of {_MAX_IDS:,}")
    return pl.Series(dataset.asstr("utf-8")[:].tolist(), dtype=pl.String)


def _limit(what: object, cells: int) -> None:
    if cells > MAX_CELLS:
        raise SupervoxError(f"{what} has {cells:,} cells, and the limit is {MAX_CELLS:,}. Use a text list")
