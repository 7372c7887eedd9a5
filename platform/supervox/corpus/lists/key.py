"""A key and scores for it, joined by id in 16 bytes a trial.

Each trial is one integer, of its model, its test, its conditions and its label. These are sorted,
and scores find their trial by binary search.
"""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.errors import MAX_NAMES, SupervoxError, listing

_ID_BITS, _CONDITION_BITS = 24, 15
_PAIR_SHIFT = _CONDITION_BITS + 1
MAX_COMBINATIONS = 2**_CONDITION_BITS - 1
_CHUNK = 1 << 22
_JOINER = "\x1f"


class Chunk(NamedTuple):
    span: slice
    models: Array
    sessions: Array
    conditions: Array  # rows of `Key.conditions`
    is_target: Array


class _Numbering:
    def __init__(self, what: str, bits: int) -> None:
        self.names = pl.Series(dtype=pl.String)
        self._what = what
        self._limit = 2**bits - 1

    def add(self, names: pl.Series) -> Array:
        distinct = names.unique(maintain_order=True)
        self.names = pl.concat([self.names, distinct.filter(~distinct.is_in(self.names.implode())).alias("")])
        if len(self.names) > self._limit:
            raise SupervoxError(f"The key has more {self._what} than the limit of {self._limit:,}")
        return self.find(names)

    def find(self, names: pl.Series) -> Array:
        """Return each name's number. An unknown name gets a number that no trial has."""
        numbers = names.cast(pl.Enum(self.names), strict=False).to_physical().cast(pl.UInt64)
        return numbers.fill_null(self._limit).to_numpy()


class Key:
    def __init__(self, batches: Iterable[pl.DataFrame], wanted: Sequence[str] = ()) -> None:
        """Of the columns `wanted`, those that the key has are kept as `conditions`."""
        self._models, self._sessions = _Numbering("models", _ID_BITS), _Numbering("sessions", _ID_BITS)
        combinations = _Numbering("combinations of conditions", _CONDITION_BITS)
        packed = array("Q")
        for batch in batches:
            columns = [name for name in dict.fromkeys(wanted) if name in batch.columns]
            trials = (
                self._models.add(batch["model"]) << _ID_BITS | self._sessions.add(batch["session"])
            ) << _PAIR_SHIFT
            if columns:
                joined = batch.select(pl.concat_str(pl.col(columns).fill_null(""), separator=_JOINER)).to_series()
                trials |= combinations.add(joined) << 1
            packed.frombytes((trials | (batch["label"] == "target").to_numpy()).tobytes())
        self._trials = np.frombuffer(packed, np.uint64)
        self._trials.sort()
        self.models, self.sessions = self._models.names, self._sessions.names
        self.conditions = pl.DataFrame(combinations.names.str.split(_JOINER).to_list(), schema=columns, orient="row")

        repeated = []
        self.targets = 0
        for first in range(0, len(self), _CHUNK):
            pairs = self._trials[first : first + _CHUNK + 1] >> _PAIR_SHIFT
            repeated.append(first + np.flatnonzero(pairs[1:] == pairs[:-1])[:MAX_NAMES])
            self.targets += int((self._trials[first : first + _CHUNK] & 1).sum())
        self._refuse(np.concatenate(repeated), "The key lists these trials more than once")

    def __len__(self) -> int:
        return len(self._trials)

    def chunks(self) -> Iterator[Chunk]:
        for first in range(0, len(self), _CHUNK):
            yield self._unpack(slice(first, first + _CHUNK))

    def align(self, batches: Iterable[pl.DataFrame], source: object) -> tuple[Array, int]:
        """Return a score for each trial, in the key's order, and how many scores were for trials outside it."""
        scores = np.full(len(self), np.nan)
        unused = 0
        for batch in batches:
            pairs = self._models.find(batch["model"]) << _ID_BITS | self._sessions.find(batch["session"])
            order = np.argsort(pairs)
            places = np.minimum(np.searchsorted(self._trials, pairs[order] << _PAIR_SHIFT), len(self) - 1)
            known = self._trials[places] >> _PAIR_SHIFT == pairs[order]
            places = places[known]
            unused += int((~known).sum())
            again = ~np.isnan(scores[places]) | (np.diff(places, prepend=-1) == 0)
            self._refuse(places[again], f"{source} scores these trials more than once")
            scores[places] = batch["score"].to_numpy()[order[known]]
        absent = np.flatnonzero(np.isnan(scores))
        self._refuse(absent, f"{source} has no score for {len(absent):,} of the key's {len(self):,} trials")
        return scores, unused

    def _unpack(self, span: Any) -> Chunk:
        trials = self._trials[span].view(np.int64)
        models = (trials >> (_PAIR_SHIFT + _ID_BITS)) & (2**_ID_BITS - 1)
        sessions = (trials >> _PAIR_SHIFT) & (2**_ID_BITS - 1)
        return Chunk(span, models, sessions, (trials >> 1) & (2**_CONDITION_BITS - 1), (trials & 1).astype(bool))

    def _refuse(self, places: Array, problem: str) -> None:
        if len(places):
            shown = self._unpack(places[:MAX_NAMES])
            names = (self.models[shown.models] + " " + self.sessions[shown.sessions]).sort()
            raise SupervoxError(f"{problem}: {listing(names)}" + (" and more" if len(places) > MAX_NAMES else ""))
