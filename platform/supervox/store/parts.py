"""Tables that grow with the corpus: rows spread over parts, and always found by id."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array, Rows, concatenate, ragged, take
from supervox.store.store import Digest, Store

_MIN_BLOCK_ROWS = 128  # enough for a matrix product to run at full speed


@dataclass(frozen=True)
class Piece:
    """Some rows of one part, with the same rows of any parts that add variables to it."""

    part: Digest
    ids: tuple[str, ...]
    additions: tuple[Digest, ...] = ()

    @property
    def layers(self) -> tuple[Digest, ...]:
        return self.part, *self.additions

    def with_addition(self, part: Digest) -> "Piece":
        return Piece(self.part, self.ids, (*self.additions, part))

    def rows(self, store: Store) -> Rows:
        rows: Rows = {}
        for part in self.layers:
            kind, arrays = store.header(part).kind, store.read(part)
            if runs := kind.ragged:
                ends = np.cumsum(arrays[runs.counter])[:-1]
                arrays |= {name: ragged(np.split(arrays[name], ends)) for name in runs.variables}
            stored = arrays[kind.rows].tolist()
            rows |= arrays if tuple(stored) == self.ids else take(arrays, self._positions(stored))
        return rows

    def values(self, store: Store) -> Rows:
        """Return the rows of a piece with no additions, as they are given to be stored again, but without their ids."""
        kind = store.header(self.part).kind
        made_anew = kind.rows, kind.ragged and kind.ragged.counter
        return {name: values for name, values in self.rows(store).items() if name not in made_anew}

    def _positions(self, stored: list[str]) -> list[int]:
        position = {name: row for row, name in enumerate(stored)}
        return [position[name] for name in self.ids]


type Parts = tuple[Piece, ...]


def rows_of(store: Store, parts: Sequence[Piece]) -> Iterator[Rows]:
    """Each piece's rows, in turn."""
    return store.ahead(lambda piece: piece.rows(store), parts, lambda piece: piece.layers)


def ids_of(parts: Sequence[Piece]) -> list[str]:
    return [name for piece in parts for name in piece.ids]


def select(parts: Sequence[Piece], ids: Collection[str]) -> Parts:
    """The rows with these ids, in the order of the parts."""
    wanted = frozenset(ids)
    pieces = (Piece(each.part, tuple(filter(wanted.__contains__, each.ids)), each.additions) for each in parts)
    return tuple(piece for piece in pieces if piece.ids)


def read_index(store: Store, index: Digest) -> Parts:
    arrays = store.read(index)
    ids = np.split(arrays["id"], np.cumsum(arrays["row_count"])[:-1])
    layers = ([Digest(text) for text in row] for row in arrays["digest"].tolist())
    return tuple(
        Piece(part, tuple(each.tolist()), tuple(additions))
        for (part, *additions), each in zip(layers, ids, strict=True)
    )


class Blocks:
    """The rows of some parts, read a block at a time whenever they are iterated."""

    def __init__(self, store: Store, parts: Sequence[Piece], least: int = _MIN_BLOCK_ROWS) -> None:
        self._store, self._parts, self._least = store, parts, least

    def __iter__(self) -> Iterator[Rows]:
        pending, size = [], 0
        for piece, rows in zip(self._parts, rows_of(self._store, self._parts), strict=True):
            pending.append(rows)
            large = any(values.dtype == object for values in rows.values())  # ragged rows, such as frames
            if (size := size + len(piece.ids)) >= self._least or large:
                yield concatenate(pending)
                pending, size = [], 0
        if pending:
            yield concatenate(pending)

    def column(self, name: str) -> Iterable[Array]:
        """Return one variable's blocks, which can likewise be iterated many times."""
        return _Column(self, name)


@dataclass(frozen=True)
class _Column:
    blocks: Blocks
    name: str

    def __iter__(self) -> Iterator[Array]:
        return (block[self.name] for block in self.blocks)
