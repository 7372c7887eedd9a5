"""Speaker recognition at corpus scale."""

from typing import TYPE_CHECKING

from supervox.errors import SupervoxError

if TYPE_CHECKING:
    from supervox.api import demo, open, read_audio, run, score, train
else:

    def __getattr__(name: str) -> object:
        # Workers and `supervox --help` import this package, and need none of the API.
        if name not in __all__:
            raise AttributeError(f"module 'supervox' has no attribute {name!r}")
        from supervox import api

        return getattr(api, name)


__all__ = ["SupervoxError", "demo", "open", "read_audio", "run", "score", "train"]


def __dir__() -> list[str]:
    return __all__
