"""Enrolled models outside any run: one by one in memory, stacked as a table, and stored as a gallery."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np

from supervox.arrays import Rows, concatenate, take
from supervox.engine import index_job
from supervox.errors import SupervoxError
from supervox.store import Digest, Parts, Piece, Store, kinds, read_index
from supervox.system.table import Branch, Table

type Layers = dict[str, Rows]
"""One model's row in each layer of a table, by the layer's kind."""

_BARE: dict[str, Any] = {"stage": "gallery", "stage_version": 1, "settings": {}, "parents": {}, "summary": {}}
_PART_MODELS = 256


@dataclass(frozen=True, eq=False)
class SpeakerModel:
    """One model with its own arrays, so that it outlives the store that it came from."""

    layers: dict[Branch, Layers]
    columns: Mapping[str, str]
    speech_seconds: float | None = None
    gender_llr: float = 0.0


def unstack(store: Store, table: Table) -> dict[str, SpeakerModel]:
    """Take a table of enrolled models apart."""
    models = {}
    for row, name in enumerate(table.ids):
        columns = {column: values[row][0] for column, values in table.columns.items()}
        seconds = None if table.speech_seconds is None else float(table.speech_seconds[row])
        models[name] = SpeakerModel({}, columns, seconds, table.gender_llr_of[name])
    _read_layers(store, table.rows, models)
    return models


def stack(store: Store, models: Mapping[str, SpeakerModel], part_models: int | None = None) -> Table:
    """Put models into a store as one table, in parts of so many or else in one part for each branch."""
    ids = sorted(models)
    ordered = [models[name] for name in ids]
    places, rows = {}, {}
    for branch in sorted({branch for model in ordered for branch in model.layers}):
        places[branch] = np.array([branch in model.layers for model in ordered])
        names = [name for name in ids if branch in models[name].layers]
        batches = batched(names, part_models or len(names))
        rows[branch] = tuple(_put(store, batch, [models[name].layers[branch] for name in batch]) for batch in batches)
    shared = set(ordered[0].columns).intersection(*(model.columns for model in ordered)) if ordered else ()
    columns = {column: [(model.columns[column],) for model in ordered] for column in shared}
    seconds = [model.speech_seconds for model in ordered]
    llrs = np.array([model.gender_llr for model in ordered])
    return Table(ids, (), columns, places, rows, None if None in seconds else np.array(seconds), llrs)


def write_gallery(store: Store, origin: str, models: Mapping[str, SpeakerModel]) -> Digest:
    """Store the models that the system `origin` enrolled."""
    return write_gallery_node(store, origin, stack(store, models, _PART_MODELS).rows, models)


def write_gallery_node(
    store: Store, origin: str, rows: Mapping[Branch, Parts], models: Mapping[str, SpeakerModel]
) -> Digest:
    """Store the root of a gallery whose rows are in the store already."""
    parents = {branch.role: index_job(parts).write(store) for branch, parts in rows.items()}
    summary = {"system": origin, "facts": list(map(_metadata, models.values()))}
    return store.put(
        kinds.GALLERY, {"model": np.array(list(models), object)}, _BARE | {"parents": parents, "summary": summary}
    )


def read_gallery(store: Store, digest: Digest, origin: str) -> dict[str, SpeakerModel]:
    header = store.header(digest)
    if header.kind is not kinds.GALLERY:
        raise SupervoxError(f"{store.location} holds {header.kind.name}, not a gallery")
    if (theirs := header.summary["system"]) != origin:
        raise SupervoxError(f"That gallery was enrolled with the system {theirs}, and this is {origin}")
    models = {}
    for name, metadata in zip(store.read(digest)["model"].tolist(), header.summary["facts"], strict=True):
        columns = {key.removeprefix("column:"): value for key, value in metadata.items() if key.startswith("column:")}
        models[name] = SpeakerModel({}, columns, metadata.get("seconds"), metadata["gap"])
    rows = {Branch(*role.split("/")): read_index(store, index) for role, index in header.parents.items()}
    _read_layers(store, rows, models)
    return models


def _metadata(model: SpeakerModel) -> dict[str, object]:
    metadata: dict[str, object] = {f"column:{name}": value for name, value in model.columns.items() if value}
    return metadata | {"gap": model.gender_llr} | ({"seconds": model.speech_seconds} if model.speech_seconds else {})


def _read_layers(store: Store, rows: Mapping[Branch, Parts], models: Mapping[str, SpeakerModel]) -> None:
    for branch, piece in ((branch, piece) for branch, parts in rows.items() for piece in parts):
        for layer in piece.layers:
            kind = store.header(layer).kind
            values = Piece(layer, piece.ids).values(store)
            for row, name in enumerate(piece.ids):
                models[name].layers.setdefault(branch, {})[kind.name] = take(values, slice(row, row + 1))


def _put(store: Store, ids: tuple[str, ...], models: Sequence[Layers]) -> Piece:
    named = {"model": np.array(ids, object)}
    layers = (concatenate(model[kind] for model in models) | named for kind in models[0])
    part, *additions = (store.put(kinds.KINDS[kind], rows, _BARE) for kind, rows in zip(models[0], layers, strict=True))
    return Piece(part, ids, tuple(additions))
