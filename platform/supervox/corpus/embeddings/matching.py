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
from supervox.storage.files import Location

_LARGEST = 1e15  # beyond it, squares overflow float32; under its inverse, they vanish


@dataclass(frozen=True, eq=False)
class MatchedEmbeddings:
    """The usable embeddings of some sessions, and why the others have none."""

    ids: list[str]
    vectors: Array
    problems: dict[str, tuple[str, str]]  # the file and the reason

    def identities(self) -> dict[str, str]:
        """In the form of `Segment.audio`, so that one vector under two ids shows as the same audio."""
        return {name: f"{sha256(each.tobytes())}:0 0-0" for name, each in zip(self.ids, self.vectors, strict=True)}


def find_embeddings(wanted: dict[tuple[Location, ...], pl.DataFrame]) -> MatchedEmbeddings:
    """From each group of files, for a table of `session` and the `key` that it may have there instead."""
    ids: list[str] = []
    blocks, problems = [], dict[str, tuple[str, str]]()
    for files, table in wanted.items():
        (names, vectors), where = _joined(files), listing(files)
        row_of = dict(zip(names, range(len(names)), strict=True))
        rows = np.array([row_of.get(session, row_of.get(key, -1)) for session, key in table.iter_rows()])
        hint = f" (the file's ids are such as {names[0]!r})" if np.mean(rows < 0) > 0.5 else ""
        reasons = np.where(rows < 0, f"has no embedding{hint}", faults_of(vectors)[rows])
        sessions = table["session"].to_numpy()
        problems |= {sessions[at]: (where, str(reasons[at])) for at in np.flatnonzero(reasons != "")}
        ids += sessions[reasons == ""].tolist()
        blocks.append(np.asarray(vectors[rows[reasons == ""]], np.float32))
    require_one_size([listing(files) for files in wanted], [each.shape[1] for each in blocks], "The catalog")
    return MatchedEmbeddings(ids, np.concatenate(blocks or [np.empty((0, 0), np.float32)]), problems)


def faults_of(vectors: Array) -> Array:
    """For each row, why it cannot be used, or nothing."""
    largest = np.maximum(vectors.max(1, initial=0), -vectors.min(1, initial=0).astype(float))
    faults = np.array(["", "its embedding is all zeros", "its embedding holds huge values, NaN or infinity"], object)
    return np.asarray(faults[np.select([~(largest < _LARGEST), largest < 1 / _LARGEST], [2, 1])])


def _joined(files: Sequence[Location]) -> Embeddings:
    ids, blocks = zip(*map(read_embeddings, files), strict=True)
    require_one_size(list(map(str, files)), [each.shape[1] for each in blocks], "The catalog")
    names = [name for each in ids for name in each]
    if len(set(names)) < len(names):
        repeated = (name for name, count in Counter(names).items() if count > 1)
        raise SupervoxError(f"{listing(files)}: more than one embedding for {listing(repeated)}")
    return Embeddings(names, blocks[0] if len(blocks) == 1 else np.concatenate(blocks))
