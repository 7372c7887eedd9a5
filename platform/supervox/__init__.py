"""Speaker recognition at corpus scale."""

from importlib import import_module
from typing import TYPE_CHECKING

from supervox.errors import SupervoxError

_OFFERED = {
    "checking": ["check"],
    "describing": ["list_recipes", "show_recipe"],
    "evaluating": ["compare", "evaluate"],
    "exchanging": ["export", "import_corpus"],
    "identifying": ["identify"],
    "planning": ["plan"],
    "publishing": ["publish"],
    "reading": ["open", "read_audio"],
    "running": ["demo", "run", "score", "sweep", "train"],
    "submitting": ["submit"],
    "storing": ["collect_garbage", "copy_store", "list_artifacts", "show_artifact", "verify_store"],
    "system": ["Gallery", "Match", "Model", "System"],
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
    from supervox.api.checking import check
    from supervox.api.describing import list_recipes, show_recipe
    from supervox.api.evaluating import compare, evaluate
    from supervox.api.exchanging import export, import_corpus
    from supervox.api.identifying import identify
    from supervox.api.planning import plan
    from supervox.api.publishing import publish
    from supervox.api.reading import open, read_audio
    from supervox.api.running import demo, run, score, sweep, train
    from supervox.api.storing import collect_garbage, copy_store, list_artifacts, show_artifact, verify_store
    from supervox.api.submitting import submit
    from supervox.api.system import Gallery, Match, Model, System
else:

    def __getattr__(name: str) -> object:
        # Workers and `supervox --help` import this package, and need none of the API.
        for module, names in _OFFERED.items():
            if name in names:
                return getattr(import_module(f"supervox.api.{module}"), name)
        raise AttributeError(f"module 'supervox' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
