"""Catalogs, lists and audio."""

from supervox.corpus.catalog import DEFAULT_EMBEDDINGS, Catalog, held_lists, import_source, read_catalog
from supervox.corpus.lists.enrolment import STRANGER, Enrollee, Enrolment, sessions_of
from supervox.corpus.lists.leaks import (
    Audit,
    LeakPolicy,
    audio_leaks,
    describe,
    hash_speakers,
    label_leaks,
    unhash_speakers,
    with_audio,
)
from supervox.corpus.lists.probes import ProbeLists
from supervox.corpus.lists.protocol import Lists, ListUrl, Protocol, with_speakers
from supervox.corpus.selection import (
    UNKNOWN,
    Selection,
    Where,
    draws,
    matches,
    require_columns,
    sample,
    text_of,
    with_models,
    with_origins,
)

__all__ = [
    "DEFAULT_EMBEDDINGS",
    "STRANGER",
    "UNKNOWN",
    "Audit",
    "Catalog",
    "Enrollee",
    "Enrolment",
    "LeakPolicy",
    "ListUrl",
    "Lists",
    "ProbeLists",
    "Protocol",
    "Selection",
    "Where",
    "audio_leaks",
    "describe",
    "draws",
    "hash_speakers",
    "held_lists",
    "import_source",
    "label_leaks",
    "matches",
    "read_catalog",
    "require_columns",
    "sample",
    "sessions_of",
    "text_of",
    "unhash_speakers",
    "with_audio",
    "with_models",
    "with_origins",
    "with_speakers",
]
