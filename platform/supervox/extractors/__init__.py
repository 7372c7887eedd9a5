"""From audio, or from a file of vectors, to the statistics or embeddings that a space takes."""

from supervox.extractors.base import Encoding, Extractor, Features, Plugin, Sessions, Training, load_extractor

__all__ = [
    "Encoding",
    "Extractor",
    "Features",
    "Plugin",
    "Sessions",
    "Training",
    "load_extractor",
]
