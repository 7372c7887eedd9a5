"""From what a user names, to recipes, systems and stores."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from supervox.api.arguments import StoreOptions, TrainingOptions
from supervox.corpus import Catalog, Lists, read_catalog
from supervox.errors import SupervoxError
from supervox.recipes import Recipe, built_in, load_recipe
from supervox.report.run_files import named_urls, other_stores
from supervox.settings import as_list
from supervox.storage import Location, Url
from supervox.store import Digest, Store, locate
from supervox.store.package import find_package
from supervox.system import TrainedSystem


class Located(NamedTuple):
    store: Store
    """It reads them all."""
    named: dict[str, Digest]
    root: Digest
    """The system, or the one artifact."""


def find(url: Url) -> Located | None:
    """Find the artifacts of a run's output folder, of a published system or of an artifact's URL."""
    folder = Path(url).expanduser()
    places = {name: found for name, artifact in named_urls(folder).items() if (found := locate(artifact))}
    if "system" in places:
        homes = dict.fromkeys([*map(Location.of, other_stores(folder)), *(home for home, _ in places.values())])
        store = Store(places["system"][0], tuple(homes))
        return Located(store, {name: digest for name, (_, digest) in places.items()}, places["system"][1])
    if found := locate(url) or find_package(Location.of(url)):
        return Located(Store(found[0]), {"": found[1]}, found[1])
    return None


def own_store(options: StoreOptions) -> Store:
    sources = tuple(map(Location.of, as_list(options.read_through or ())))
    for source in sources:
        if not (source.url.startswith("http") or (source / "records").exists()):
            raise SupervoxError(f"{source} is not a store to read through")
    return Store(Location.of(options.store), sources=sources)


def require_system(url: Url, store: Store | None = None) -> TrainedSystem:
    """Open a trained system. Its store is its own or else the one given, made to read that too."""
    if (found := find(url)) is None:
        raise SupervoxError(
            f"{Location.of(url)} is not a trained system. Name a published one, or the output folder of a run"
        )
    return TrainedSystem(found.store if store is None else store.also_reading(found.store), found.root)


def recipe_to_train(recipe: Url, store: Store, options: TrainingOptions) -> tuple[Recipe, Store]:
    """Load a recipe with the options' changes, and make the store read what it borrows."""
    calibrating = {} if options.calibration_trials is None else {"calibration.enabled": True}
    return with_borrowed(load_recipe(recipe, {**(options.settings or {}), **calibrating}), store)


def recipe_or_system(source: Url, store: Store, options: TrainingOptions) -> tuple[Recipe | TrainedSystem, Store]:
    if names_recipe(source) or not (Path(source).expanduser().is_dir() or find(source)):
        return recipe_to_train(source, store, options)
    if options.settings or options.calibration_enroll or options.calibration_trials:
        raise SupervoxError(f"{Location.of(source)} is trained already, so it takes no settings or calibration lists")
    system = require_system(source, store)
    return system, system.store


def read_lists(given: Any) -> tuple[Catalog, Lists]:
    """Read a command's catalog, with any lists that its arguments name in place of the catalog's."""
    catalog = read_catalog(given.catalog)
    named = map(vars(given).get, ("enroll", "trials", "calibration_enroll", "calibration_trials"))
    return catalog, Lists(catalog, *named)


def names_recipe(source: Url) -> bool:
    """A built-in recipe's name wins over a folder's."""
    return str(source).lower() in built_in() or Location.of(source).name.lower().endswith(".toml")


def with_borrowed(recipe: Recipe, store: Store) -> tuple[Recipe, Store]:
    """Put digests for the places that a recipe borrows from, since it is stored, and make the store read those."""

    def resolved(value: Any, borrowing: bool) -> Any:
        nonlocal store
        if isinstance(value, dict):
            return {key: resolved(inner, borrowing or key == "borrow") for key, inner in value.items()}
        if not (borrowing and isinstance(value, str)):
            return value
        if re.fullmatch("[0-9a-f]{64}", value):
            if not Store(store.home_of(Digest(value))).holds(Digest(value)):
                raise SupervoxError(f"The recipe borrows from {value}, which the store lacks. Put its URL in its place")
            return value
        if (found := find(value)) is None:
            raise SupervoxError(f"Cannot borrow from {Location.of(value)}: it is neither an artifact nor a system")
        store = store.also_reading(found.store)
        return str(found.root)

    return Recipe.parse(resolved(recipe.model_dump(), False), "The recipe"), store
