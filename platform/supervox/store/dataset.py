"""Any artifact, its parts joined, as one lazy xarray Dataset."""

from collections.abc import Sequence
from itertools import groupby

import dask.array
import numpy as np
import xarray as xr
from dask.delayed import delayed

from supervox.arrays import Array
from supervox.store import Digest, Piece, Store, read_index
from supervox.store.kinds import INDEX, SCORE_MATRIX


def open_dataset(store: Store, digest: Digest) -> xr.Dataset:
    if store.header(digest).kind is not INDEX:
        return _open_part(store, digest)
    pieces = read_index(store, digest)
    first = store.header(pieces[0].part)
    parts = [_open_piece(store, piece) for piece in pieces]
    if first.kind is SCORE_MATRIX:
        stripes = groupby(parts, lambda tile: tile["model"].values[0])
        parts = [_join(list(tiles), "session") for _, tiles in stripes]
    if runs := first.kind.ragged:
        names = [name for name, values in parts[0].items() if runs.dimension in values.dims]
        joined = _join([part.drop_vars(names) for part in parts], first.kind.rows)
        joined.update(_join([part[names] for part in parts], runs.dimension))
    else:
        joined = _join(parts, first.kind.rows)
    return joined.drop_attrs(deep=False).assign_attrs(kind=first.kind.name, settings=first.settings)


def _open_piece(store: Store, piece: Piece) -> xr.Dataset:
    joined = xr.Dataset()
    for digest in piece.layers:
        part = _open_part(store, digest)
        kind = store.header(digest).kind
        if len(piece.ids) not in (0, part.sizes[kind.rows]):
            taken = part[kind.rows].isin(list(piece.ids)).values
            within = {runs.dimension: np.repeat(taken, part[runs.counter].values)} if (runs := kind.ragged) else {}
            part = part.isel({kind.rows: taken} | within)
        joined.update(part)
    return joined


def _open_part(store: Store, digest: Digest) -> xr.Dataset:
    header = store.header(digest)
    variables = {}
    for variable in header.kind.variables:
        metadata = header.arrays[variable.name]
        if variable.dtype == "str":
            values = _read(store, digest, variable.name).astype(object)
        else:
            later = delayed(_read, pure=True)(store, digest, variable.name)
            values = dask.array.from_delayed(later, tuple(metadata["shape"]), variable.dtype)
        variables[variable.name] = xr.Variable(variable.dimensions, values, metadata["attributes"])
    attributes = {name: value for name, value in header.attributes.items() if name != "files"}
    return xr.Dataset(variables, attrs=attributes).set_coords({"model", "session"} & variables.keys())


def _read(store: Store, digest: Digest, name: str) -> Array:
    return store.read(digest, [name])[name].copy()  # the user's to change


def _join(parts: Sequence[xr.Dataset], dimension: str) -> xr.Dataset:
    return xr.concat(parts, dimension, data_vars="minimal", coords="minimal", compat="override", join="exact")
