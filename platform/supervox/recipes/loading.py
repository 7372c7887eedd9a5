"""From a name or a TOML file, with overrides, to a checked recipe or a sweep of them."""

import math
import os
import tomllib
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any

import tomli_w

from supervox.errors import SupervoxError, listing
from supervox.recipes.recipe import Recipe
from supervox.settings import as_list
from supervox.storage import Location, Url, merge, read_toml

MAX_VARIANTS = 100

_MAX_ANCESTORS = 20


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}


def load_recipe(recipe: Url, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Overrides have dotted names, such as `ubm.components`."""
    values, source = _load(recipe, overrides)
    if "variants" in values:
        raise SupervoxError(f"{source} has variants. Run it with `supervox sweep`")
    return _checked(values, source)


def load_sweep(
    recipe: Url, overrides: Mapping[str, Any] | None, vary: Mapping[str, Sequence[Any]] | None
) -> dict[str, Recipe]:
    """Each of the recipe's `variants`, with each combination of the values in `vary`, by name."""
    values, source = _load(recipe, overrides)
    variants = values.pop("variants", {"": {}})
    vary = {setting: as_list(choices) for setting, choices in (vary or {}).items()}
    if not isinstance(variants, dict) or not all(isinstance(changes, dict) for changes in variants.values()):
        raise SupervoxError(f"{source}: variants must be named tables of settings, such as [variants.small]")
    count = len(variants) * math.prod(map(len, vary.values()))
    if not 2 <= count <= MAX_VARIANTS:
        raise SupervoxError(
            f"A sweep needs 2 to {MAX_VARIANTS} variants, not {count}. Use --vary, or a recipe with variants"
        )
    recipes = {}
    for (variant, changes), *choices in product(variants.items(), *vary.values()):
        chosen = dict(zip(vary, choices, strict=True))
        name = " ".join([variant, *(f"{setting}={value}" for setting, value in chosen.items())]).strip()
        recipes[name] = _checked(_override(merge(values, changes), chosen), f"{source}, variant {name}")
    return recipes


def as_toml(recipe: Recipe) -> str:
    return tomli_w.dumps(recipe.model_dump(exclude_none=True))


def in_full(recipe: Url, overrides: Mapping[str, Any] | None) -> str:
    """Every setting as TOML, and any variants as they were written."""
    values, source = _load(recipe, overrides)
    variants = {"variants": values.pop("variants")} if "variants" in values else {}
    return tomli_w.dumps(_checked(values, source).model_dump(exclude_none=True) | variants)


def parse_override(assignment: str) -> tuple[str, Any]:
    """Split KEY=VALUE. The value is TOML, but text needs no quotes."""
    name, text = _split(assignment)
    return name, _value(text)


def parse_choices(assignment: str) -> tuple[str, list[Any]]:
    """Split KEY=VALUE,VALUE..."""
    name, text = _split(assignment)
    values = _value(f"[{text}]")
    return name, values if isinstance(values, list) else [_value(each.strip()) for each in text.split(",")]


def _split(assignment: str) -> tuple[str, str]:
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not (name and equals and text):
        raise SupervoxError(f"Expected KEY=VALUE, such as ubm.components=32, not {assignment!r}")
    return name, text


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _load(recipe: Url, overrides: Mapping[str, Any] | None) -> tuple[dict[str, Any], str]:
    location = Location.of(recipe)
    values = _read(os.fspath(recipe), location, _MAX_ANCESTORS)
    return _override(values, overrides or {}), f"Recipe {location.name}"


def _override(values: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in overrides.items():
        values = merge(values, reduce(lambda inner, key: {key: inner}, reversed(name.split(".")), value))
    return values


def _checked(values: dict[str, Any], source: str) -> Recipe:
    recipe = Recipe.parse(values, source)
    for member, route in product(recipe.members, recipe.all_routes):
        recipe.design(member, route)
    return recipe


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
    return merge(_read(str(parent), location.parent / str(parent), ancestors - 1), values)
