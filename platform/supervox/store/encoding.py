"""Between arrays and the files of a Zarr v3 group, in memory.

The root metadata lists the digest of every other file, so its own digest names the whole group.
Every array has the same layout: chunks of whole rows, uncompressed, each followed by its CRC32C.
Writing that directly spares zarr's copies and set-up: an array of 2,000 frames takes it 0.8 ms, and this 0.02 ms.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8

from supervox.arrays import Array
from supervox.hashing import sha256
from supervox.store.schema import Kind, Variable

ROOT = "zarr.json"

_CHUNK_BYTES = 64 << 20
_CHECKSUM_BYTES = 4


def encode(kind: Kind, arrays: dict[str, Array], attributes: Mapping[str, Any]) -> tuple[bytes, dict[str, memoryview]]:
    """The root metadata, and the other files by path."""
    arrays = kind.conform(arrays)
    files = {}
    members = {}
    for variable in kind.variables:
        values = arrays[variable.name]
        chunks = max(1, math.ceil(values.nbytes / _CHUNK_BYTES))
        rows = max(1, math.ceil(len(values) / chunks))
        members[variable.name] = _metadata(variable, values.shape, rows)
        files[f"{variable.name}/{ROOT}"] = memoryview(json.dumps(members[variable.name]).encode())
        for number, name in enumerate(chunk_names(members[variable.name])):
            files[f"{variable.name}/{name}"] = _chunk(values[number * rows : (number + 1) * rows], rows)
    root = {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": {**attributes, "files": {path: sha256(data) for path, data in files.items()}},
        # Without this, xarray warns when it opens the group.
        "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": members},
    }
    return json.dumps(root, sort_keys=True, allow_nan=False).encode(), files


def decode(metadata: dict[str, Any], chunks: Mapping[str, bytes]) -> Array:
    """One array, from its metadata and its chunks by path within it, whose digests have been checked."""
    is_text = metadata["data_type"] == "string"
    dtype = np.dtype("T") if is_text else np.dtype(metadata["data_type"]).newbyteorder("<")
    bodies = [memoryview(chunks[name])[:-_CHECKSUM_BYTES] for name in chunk_names(metadata)]
    blocks = [VLenUTF8().decode(body).astype(dtype) if is_text else np.frombuffer(body, dtype) for body in bodies]
    values = blocks[0] if len(blocks) == 1 else np.concatenate([np.empty(0, dtype), *blocks])
    return np.asarray(values[: math.prod(metadata["shape"])].reshape(metadata["shape"]))


def chunk_count(metadata: Mapping[str, Any]) -> int:
    rows = metadata["chunk_grid"]["configuration"]["chunk_shape"][0]
    return max(0, int(-(-metadata["shape"][0] // rows))) if all(metadata["shape"]) else 0


def chunk_names(metadata: Mapping[str, Any]) -> list[str]:
    return [f"c/{number}" + "/0" * len(metadata["shape"][1:]) for number in range(chunk_count(metadata))]


def _metadata(variable: Variable, shape: tuple[int, ...], rows: int) -> dict[str, Any]:
    is_text = variable.dtype == "str"
    layout = (
        {"name": "vlen-utf8", "configuration": {}}
        if is_text
        else {"name": "bytes", "configuration": {"endian": "little"}}
    )
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": "string" if is_text else variable.dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [rows, *(max(1, n) for n in shape[1:])]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": "" if is_text else "NaN" if variable.dtype.startswith("float") else 0,
        "codecs": [layout, {"name": "crc32c"}],
        "dimension_names": variable.dimensions,
        "attributes": {"long_name": variable.meaning, **dict(variable.attributes)},
    }


def _chunk(values: Array, rows: int) -> memoryview:
    if len(values) < rows:  # Zarr's last chunk is as large as the others
        values = np.concatenate([values, np.zeros((rows - len(values), *values.shape[1:]), values.dtype)])
    if values.dtype.kind == "T":
        body = np.frombuffer(VLenUTF8().encode(values.astype(object, order="C")), np.uint8)
    else:
        body = np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    checksum = google_crc32c.value(body).to_bytes(_CHECKSUM_BYTES, "little")
    return memoryview(b"".join([body.data, checksum]))
