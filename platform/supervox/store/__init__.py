"""Artifacts: immutable Zarr groups, named by their content and found by what computed them."""

from supervox.store.header import FORMAT, Digest, Header
from supervox.store.memory import MemoryStore, kept
from supervox.store.parts import Blocks, Parts, Piece, ids_of, read_index, rows_of, select
from supervox.store.schema import Kind, Variable
from supervox.store.store import Store, locate

__all__ = [
    "FORMAT",
    "Blocks",
    "Digest",
    "Header",
    "Kind",
    "MemoryStore",
    "Parts",
    "Piece",
    "Store",
    "Variable",
    "ids_of",
    "kept",
    "locate",
    "read_index",
    "rows_of",
    "select",
]
