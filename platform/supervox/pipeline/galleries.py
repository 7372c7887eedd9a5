"""Enrolled models as artifacts, outside any run."""

from collections.abc import Mapping
from itertools import batched
from typing import Any

import numpy as np

from supervox.arrays import concatenate, take
from supervox.errors import SupervoxError
from supervox.pipeline.branches import Branch
from supervox.pipeline.direct import Voice
from supervox.pipeline.trained import Trained
from supervox.stages.runner import write_index
from supervox.store import kinds
from supervox.store.parts import Piece, read_index
from supervox.store.store import Digest, Store

_MODELS = kinds.SVM_MODELS, kinds.ADAPTED_MODELS, kinds.PLDA_MODELS, kinds.ATOMS, kinds.OWN_GMMS
_LAYERS = *_MODELS, kinds.Z_MOMENTS, kinds.NEIGHBOURS
_BARE: dict[str, Any] = {"stage": "gallery", "stage_version": 1, "settings": {}, "parents": {}, "summary": {}}
_PART_MODELS = 256


def write_gallery(store: Store, system: Trained, models: Mapping[str, Voice]) -> Digest:
    indexes = {}
    for branch in system.branches:
        names = [name for name, voice in models.items() if branch in voice.rows]
        if pieces := tuple(_write_piece(store, branch, models, ids) for ids in batched(names, _PART_MODELS)):
            indexes[branch] = write_index(store, pieces)
    return write_gallery_node(store, system, indexes, {name: voice.facts for name, voice in models.items()})


def write_gallery_node(
    store: Store, system: Trained, indexes: Mapping[Branch, Digest], facts: Mapping[str, Mapping[str, Any]]
) -> Digest:
    parents = {"/".join(branch): digest for branch, digest in indexes.items()}
    summary = {"system": system.origin, "facts": list(facts.values())}
    return store.put(
        kinds.GALLERY, {"model": np.array(list(facts), object)}, _BARE | {"parents": parents, "summary": summary}
    )


def read_gallery(store: Store, digest: Digest, system: Trained) -> dict[str, Voice]:
    header = store.header(digest)
    if header.kind is not kinds.GALLERY:
        raise SupervoxError(f"{store.location} holds {header.kind.name}, not a gallery")
    if (theirs := header.summary["system"]) != system.origin:
        raise SupervoxError(f"That gallery was enrolled with the system {theirs}, and this is {system.origin}")
    names = store.read(digest)["model"].tolist()
    models = {name: Voice({}, facts) for name, facts in zip(names, header.summary["facts"], strict=True)}
    for role, index in header.parents.items():
        for piece in read_index(store, index):
            rows = piece.rows(store)
            values = {name: each for name, each in rows.items() if name != "model" and not name.endswith("_count")}
            for row, name in enumerate(piece.ids):
                models[name].rows[Branch(*role.split("/"))] = take(values, slice(row, row + 1))
    return models


def _write_piece(store: Store, branch: Branch, models: Mapping[str, Voice], ids: tuple[str, ...]) -> Piece:
    rows, layers = concatenate(models[name].rows[branch] for name in ids), []
    for kind in _LAYERS:
        names = {each.name for each in kind.variables} - {"model", kind.ragged and kind.ragged.counter}
        if names <= rows.keys():
            layers.append(
                store.put(kind, {name: rows[name] for name in names} | {"model": np.array(ids, object)}, _BARE)
            )
    return Piece(layers[0], ids, tuple(layers[1:]))
