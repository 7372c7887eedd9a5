"""Speaker recognition at corpus scale."""

from importlib import import_module
from typing import TYPE_CHECKING

from supervox.errors import SupervoxError

_OFFERED = {
    "checking": ["check"],
    "evaluating": ["compare", "evaluate"],
    "exchanging": ["export", "import_corpus"],
    "identifying": ["identify"],
    "planning": ["plan"],
    "reading": ["open", "read_audio"],
    "running": ["demo", "run", "score", "sweep", "train"],
    "submitting": ["submit"],
}

__all__ = [
    "SupervoxError",
    "check",
    "compare",
    "demo",
    "evaluate",
    "export",
    "identify",
    "import_corpus",
    "open",
    "plan",
    "read_audio",
    "run",
    "score",
    "submit",
    "sweep",
    "train",
]

if TYPE_CHECKING:
    from supervox.api.checking import check
    from supervox.api.evaluating import compare, evaluate
    from supervox.api.exchanging import export, import_corpus
    from supervox.api.identifying import identify
    from supervox.api.planning import plan
    from supervox.api.reading import open, read_audio
    from supervox.api.running import demo, run, score, sweep, train
    from supervox.api.submitting import submit
else:

    def __getattr__(name: str) -> object:
        # Workers and `supervox --help` import this package, and need none of the API.
        for module, names in _OFFERED.items():
            if name in names:
                return getattr(import_module(f"supervox.api.{module}"), name)
        raise AttributeError(f"module 'supervox' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
