"""From a name or a TOML file, with overrides, to a checked recipe."""

import os
import tomllib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from supervox.corpus.documents import read_toml, validate
from supervox.corpus.files import Location
from supervox.errors import SupervoxError, listing
from supervox.recipes.recipe import Recipe

_MOST_ANCESTORS = 20


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}


def load_recipe(recipe: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Overrides have dotted names, such as `ubm.components`."""
    values = _read(os.fspath(recipe), Location.of(recipe), _MOST_ANCESTORS)
    for name, value in (overrides or {}).items():
        values = _merge(values, reduce(lambda inner, key: {key: inner}, reversed(name.split(".")), value))
    return validate(Recipe, values, f"Recipe {os.path.basename(str(Location.of(recipe)))}")


def parse_override(assignment: str) -> tuple[str, Any]:
    """Split KEY=VALUE. The value is TOML, but text needs no quotes."""
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not (name and equals and text):
        raise SupervoxError(f"--set takes KEY=VALUE, such as ubm.components=32, not {assignment!r}")
    try:
        return name, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return name, text


def _read(name: str, location: Location, ancestors: int) -> dict[str, Any]:
    if name.lower() in built_in():
        location = Location.of(built_in()[name.lower()])
    elif not location.exists():
        raise SupervoxError(f"There is no recipe file {location}. The built-in recipes are: {listing(built_in())}")
    values = read_toml(location)
    if (parent := values.pop("extends", None)) is None:
        return values
    if not ancestors:
        raise SupervoxError(f"{location}: recipes extend one another in a circle")
    return _merge(_read(str(parent), location.parent / str(parent), ancestors - 1), values)


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    groups = [name for name in changes if isinstance(base.get(name), dict) and isinstance(changes[name], dict)]
    return base | changes | {name: _merge(base[name], changes[name]) for name in groups}
