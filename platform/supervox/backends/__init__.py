"""The back ends, one to a file. Each enrols models and compares them with tests, and registers itself."""

from supervox.backends.base import BackEnd, Scorer, Upstream, background_speakers, load_back_end

__all__ = [
    "BackEnd",
    "Scorer",
    "Upstream",
    "background_speakers",
    "load_back_end",
]
