"""Speaker recognition at corpus scale."""

from importlib import import_module
from typing import TYPE_CHECKING

from supervox.errors import SupervoxError

_OFFERED = {
    "check": ["check"],
    "demo": ["demo"],
    "evaluate": ["compare", "evaluate"],
    "export": ["export"],
    "identify": ["identify"],
    "import_corpus": ["import_corpus"],
    "open": ["open", "read_audio"],
    "plan": ["plan"],
    "publish": ["publish"],
    "recipes": ["list_recipes", "show_recipe"],
    "run": ["run"],
    "score": ["score"],
    "store": ["collect_garbage", "copy_store", "list_artifacts", "show_artifact", "verify_store"],
    "submit": ["submit"],
    "sweep": ["sweep"],
    "system": ["Gallery", "Match", "Model", "System"],
    "train": ["train"],
}

__all__ = [
    "Gallery",
    "Match",
    "Model",
    "SupervoxError",
    "System",
    "check",
    "collect_garbage",
    "compare",
    "copy_store",
    "demo",
    "evaluate",
    "export",
    "identify",
    "import_corpus",
    "list_artifacts",
    "list_recipes",
    "open",
    "plan",
    "publish",
    "read_audio",
    "run",
    "score",
    "show_artifact",
    "show_recipe",
    "submit",
    "sweep",
    "train",
    "verify_store",
]

if TYPE_CHECKING:
    from supervox.api.check import check
    from supervox.api.demo import demo
    from supervox.api.evaluate import compare, evaluate
    from supervox.api.export import export
    from supervox.api.identify import identify
    from supervox.api.import_corpus import import_corpus
    from supervox.api.open import open, read_audio
    from supervox.api.plan import plan
    from supervox.api.publish import publish
    from supervox.api.recipes import list_recipes, show_recipe
    from supervox.api.run import run
    from supervox.api.score import score
    from supervox.api.store import collect_garbage, copy_store, list_artifacts, show_artifact, verify_store
    from supervox.api.submit import submit
    from supervox.api.sweep import sweep
    from supervox.api.system import Gallery, Match, Model, System
    from supervox.api.train import train
else:

    def __getattr__(name: str) -> object:
        # Workers and `supervox --help` import this package, and need none of the API.
        for module, names in _OFFERED.items():
            if name in names:
                return getattr(import_module(f"supervox.api.{module}"), name)
        raise AttributeError(f"module 'supervox' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
