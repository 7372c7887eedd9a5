"""Text and TOML files, and plain messages for what is wrong in them."""

import difflib
import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from supervox.errors import SupervoxError
from supervox.storage.files import Location, cause

_NOT_WESTERN = rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|[\x80-\xff][\x83\x86-\x89]|[\x83\x86-\x89][\x80-\xff]"


def read_bytes(location: Location) -> bytes:
    try:
        return location.read()
    except OSError as error:
        raise SupervoxError(f"{location}: {cause(error)}") from None


def encoding_of(data: bytes) -> str:
    """UTF-8, 16 or 32 as the first bytes say; what is not valid UTF-8 was saved by Windows.

    Western languages have no long runs of accented letters, nor daggers among them. Other scripts do, and their Windows
    encodings cannot be told apart.
    """
    encoding = json.detect_encoding(data)
    if encoding == "utf-8" and not data.isascii() and data.decode(errors="ignore").encode() != data:
        if re.search(_NOT_WESTERN, data):
            raise UnicodeError("its encoding is neither Unicode nor Windows-1252. Save it as UTF-8")
        return "cp1252"
    return encoding


def read_toml(location: Location) -> dict[str, Any]:
    data = read_bytes(location)
    try:
        return tomllib.loads(data.decode(encoding_of(data)))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise SupervoxError(f"{location} is not valid TOML: {error}") from None


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key; any other value replaces the base's."""
    groups = [name for name in changes if isinstance(base.get(name), dict) and isinstance(changes[name], dict)]
    return base | changes | {name: merge(base[name], changes[name]) for name in groups}


def validate[M: BaseModel](model: type[M], values: Mapping[str, Any], source: object) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = [_explain(model, fault) for fault in error.errors()]
        raise SupervoxError("\n".join(f"{source}: {fault}" for fault in faults)) from None


def _explain(model: type[BaseModel], fault: Mapping[str, Any]) -> str:
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        similar = difflib.get_close_matches(name, _setting_names(model), 1)
        return f"there is no setting {name}" + "".join(f". Did you mean {each}?" for each in similar)
    if fault["type"] == "model_type":
        return f"{name} is a group of settings, not a value"
    return ": ".join(filter(None, (name, fault["msg"].removeprefix("Value error, "))))


def _setting_names(model: type[BaseModel]) -> list[str]:
    names = list(model.model_fields)
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            names += [f"{name}.{inner}" for inner in _setting_names(type(field.default))]
    return names
