"""Matching outside embeddings to sessions, and finding those that cannot be used."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.corpus.embeddings.files import Embeddings, read_embeddings, require_one_size
from supervox.errors import SupervoxError, listing
from supervox.hashing import sha256
from supervox.storage import Location

_MAX_VALUE = 1e15  # beyond it, squares overflow float32; under its inverse, they vanish


@dataclass(frozen=True, eq=False)
class MatchedEmbeddings:
    """The usable embeddings of some sessions, and why the others have none."""

    ids: list[str]
    vectors: Array
    problems: dict[str, tuple[str, str]]  # the file and the reason

    def identities(self) -> dict[str, str]:
        """Identify vectors as `Segment.audio` does samples, so that one vector under two ids shows as a leak."""
        return {name: f"{sha256(row.tobytes())}:0 0-0" for name, row in zip(self.ids, self.vectors, strict=True)}


def find_embeddings(wanted: dict[tuple[Location, ...], pl.DataFrame]) -> MatchedEmbeddings:
    """Look sessions up in each group of files. Its table has `session`, and the `key` that the files may use."""
    ids: list[str] = []
    blocks: list[Array] = []
    problems: dict[str, tuple[str, str]] = {}
    for files, table in wanted.items():
        names, vectors = _joined(files)
        row_of = dict(zip(names, range(len(names)), strict=True))
        rows = np.array([row_of.get(session, row_of.get(key, -1)) for session, key in table.iter_rows()])
        hint = f" (the file's ids look like {names[0]!r})" if np.mean(rows < 0) > 0.5 else ""
        reasons = np.where(rows < 0, f"has no embedding{hint}", faults_of(vectors)[rows])
        sessions = table["session"].to_numpy()
        where = listing(files)
        problems |= {sessions[at]: (where, str(reasons[at])) for at in np.flatnonzero(reasons != "")}
        ids += sessions[reasons == ""].tolist()
        blocks.append(np.asarray(vectors[rows[reasons == ""]], np.float32))
    require_one_size([listing(files) for files in wanted], [block.shape[1] for block in blocks], "The catalog")
    return MatchedEmbeddings(ids, np.concatenate(blocks or [np.empty((0, 0), np.float32)]), problems)


def faults_of(vectors: Array) -> Array:
    """Say why each row of (vectors, dimensions) cannot be used. The text is empty for a row that can."""
    largest = np.maximum(vectors.max(1, initial=0), -vectors.min(1, initial=0).astype(float))
    faults = np.array(["", "its embedding is all zeros", "its embedding holds huge values, NaN or infinity"], object)
    return np.asarray(faults[np.select([~(largest < _MAX_VALUE), largest < 1 / _MAX_VALUE], [2, 1])])


def _joined(files: Sequence[Location]) -> Embeddings:
    ids, blocks = zip(*map(read_embeddings, files), strict=True)
    require_one_size(list(map(str, files)), [block.shape[1] for block in blocks], "The catalog")
    names = [name for file_ids in ids for name in file_ids]
    if len(set(names)) < len(names):
        repeated = (name for name, count in Counter(names).items() if count > 1)
        raise SupervoxError(f"{listing(files)}: more than one embedding for {listing(repeated)}")
    return Embeddings(names, blocks[0] if len(blocks) == 1 else np.concatenate(blocks))
