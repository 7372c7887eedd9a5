"""Between arrays and the files of a Zarr v3 group, in memory.

The root metadata lists the digest of every other file, so its own digest names the whole group.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import zarr
from zarr.buffer import default_buffer_prototype
from zarr.codecs import Crc32cCodec
from zarr.storage import MemoryStore

from supervox.arrays import Array
from supervox.hashing import sha256
from supervox.store.schema import Kind

ROOT = "zarr.json"

_CHUNK_BYTES = 64 << 20


def encode(kind: Kind, arrays: dict[str, Array], attributes: Mapping[str, Any]) -> tuple[bytes, dict[str, memoryview]]:
    """The root metadata, and the other files by path."""
    arrays = kind.conform(arrays)
    buffers: dict[str, Any] = {}
    memory = MemoryStore(buffers)
    for variable in kind.variables:
        values = arrays[variable.name]
        rows = _CHUNK_BYTES // max(1, values[:1].nbytes)
        zarr.create_array(
            memory,
            name=variable.name,
            data=values,
            chunks=tuple(max(1, size) for size in (min(rows, len(values)), *values.shape[1:])),
            compressors=[Crc32cCodec()],
            fill_value=np.nan if values.dtype.kind == "f" else None,
            dimension_names=variable.dimensions,
            attributes={"long_name": variable.meaning, **dict(variable.attributes)},
            config={"write_empty_chunks": True},
        )
    files = {path: memoryview(buffer.as_numpy_array()) for path, buffer in buffers.items() if path != ROOT}
    members = {name: json.loads(bytes(files[f"{name}/{ROOT}"])) for name in arrays}
    root = {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": {**attributes, "files": {path: sha256(data) for path, data in files.items()}},
        # Without this, xarray warns when it opens the group.
        "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": members},
    }
    return json.dumps(root, sort_keys=True, allow_nan=False).encode(), files


def decode(metadata: dict[str, Any], chunks: Mapping[str, bytes]) -> Array:
    """One array, from its metadata and its chunks by path within it."""
    wrap = default_buffer_prototype().buffer.from_bytes
    files = {ROOT: json.dumps(metadata).encode(), **chunks}
    array = zarr.open_array(MemoryStore({path: wrap(data) for path, data in files.items()}), mode="r", zarr_format=3)
    return np.asarray(array.with_config({"read_missing_chunks": False})[...])
