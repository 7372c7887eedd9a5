"""`recipes`: the built-in recipes, and any recipe in full."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from supervox.recipes import built_in, in_full
from supervox.storage import Url


def list_recipes() -> dict[str, str]:
    """Return each built-in recipe's name, and what it is."""
    heads = {
        name: takewhile(lambda line: line.startswith("#"), path.read_text("utf-8").splitlines())
        for name, path in built_in().items()
    }
    return {name: " ".join(line.lstrip("# ") for line in lines) for name, lines in heads.items()}


def show_recipe(recipe: Url, settings: Mapping[str, Any] | None = None) -> str:
    """Return every setting of a built-in recipe or a file, as TOML that works as a recipe."""
    return in_full(recipe, settings)
