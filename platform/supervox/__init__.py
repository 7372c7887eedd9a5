"""Speaker recognition at corpus scale."""

from importlib import import_module
from typing import TYPE_CHECKING

from supervox.errors import SupervoxError

__all__ = ["SupervoxError", "compare", "demo", "evaluate", "open", "read_audio", "run", "score", "sweep", "train"]

if TYPE_CHECKING:
    from supervox.api.evaluating import compare, evaluate
    from supervox.api.reading import open, read_audio
    from supervox.api.running import demo, run, score, sweep, train
else:
    _MODULES = {"compare": "evaluating", "evaluate": "evaluating", "open": "reading", "read_audio": "reading"}

    def __getattr__(name: str) -> object:
        # Workers and `supervox --help` import this package, and need none of the API.
        if name not in __all__:
            raise AttributeError(f"module 'supervox' has no attribute {name!r}")
        return getattr(import_module(f"supervox.api.{_MODULES.get(name, 'running')}"), name)


def __dir__() -> list[str]:
    return __all__
