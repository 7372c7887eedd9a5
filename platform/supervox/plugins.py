"""Finding back ends and extractors by name, among supervox's own and those of installed packages."""

import pkgutil
from functools import cached_property
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from supervox.errors import SupervoxError, listing


class Registry:
    """The plug-ins of one sort. `group` names both their entry points and the package of the built-in ones."""

    def __init__(self, group: str, noun: str) -> None:
        self.group = group
        self.noun = noun
        self.classes: dict[str, Any] = {}

    def add(self, plugin: Any) -> None:
        taken = self.classes.get(plugin.name, plugin)
        if taken.__module__ != plugin.__module__:
            raise SupervoxError(f"{taken.__module__} and {plugin.__module__} both define the {self.noun} {plugin.name}")
        self.classes[plugin.name] = plugin

    @cached_property
    def built_in(self) -> dict[str, Any]:
        for module in pkgutil.iter_modules(import_module(self.group).__path__):
            import_module(f"{self.group}.{module.name}")
        return {name: found for name, found in self.classes.items() if found.__module__.startswith(f"{self.group}.")}

    def find(self, name: str) -> Any:
        """Return the class of this name, or None. Only what an installed package has registered is ever imported."""
        if name not in self.built_in and name not in self.classes:
            for entry_point in entry_points(group=self.group, name=name):
                try:
                    entry_point.load()
                except (ImportError, AttributeError) as error:
                    raise SupervoxError(f"The {self.noun} {name} is installed, but cannot be loaded: {error}") from None
        return self.classes.get(name)

    def require(self, name: str) -> Any:
        if plugin := self.find(name):
            return plugin
        installed = sorted({*self.built_in, *entry_points(group=self.group).names})
        raise SupervoxError(
            f"The {self.noun} {name} is not installed. Install the package that provides it, "
            f"or choose one of: {listing(installed)}"
        )


BACK_ENDS = Registry("supervox.backends", "back end")
EXTRACTORS = Registry("supervox.extractors", "extractor")


def built_in_plugins() -> dict[str, Any]:
    """Load supervox's own back ends and extractors, and return them by name."""
    return BACK_ENDS.built_in | EXTRACTORS.built_in


def find_plugin(name: str) -> Any:
    """Return the back end or extractor of this name, or None. A search of the installed packages takes 20 ms."""
    return built_in_plugins().get(name) or BACK_ENDS.find(name) or EXTRACTORS.find(name)
