"""Corpora in other layouts, read as a catalog's tables."""

import os
import re
from collections.abc import Callable
from dataclasses import replace

from supervox.corpus.importers import folders, kaldi, lhotse, nist, sidekit
from supervox.corpus.importers.source import Imported, Release, Source, Tree
from supervox.corpus.lists.trial_files import read_list
from supervox.errors import SupervoxError, listing
from supervox.storage import Location

READERS: dict[str, Callable[[Release], Imported]] = {
    "folder": folders.read_folder,
    "kaldi": kaldi.read,
    "lhotse": lhotse.read,
    "librispeech": folders.read_librispeech,
    "sidekit": sidekit.read,
    "voxceleb": folders.read_voxceleb,
    **dict.fromkeys(nist.CORE_TESTS, nist.read_until_2010),
    **dict.fromkeys(("sre16", "sre18", "sre19", "sre21", "sre24"), nist.read_since_2016),
}
_ONLY_FOR = {"condition": "sre", "key_columns": "sre0|sre10", "segments": "kaldi|lhotse"}


def read_source(source: Source, folder: Location) -> Imported:
    """Run the importer for a source's format. The source's paths are relative to `folder`."""
    if source.format not in READERS:
        raise SupervoxError(f"Unknown format {source.format}. Use {listing(READERS)}")
    for option, formats in _ONLY_FOR.items():
        if getattr(source, option) != Source.model_fields[option].default and not re.match(formats, source.format):
            raise SupervoxError(f"The option {option} does not apply to the format {source.format}")
    root = _root(source.root, folder)
    audio, enroll, trials = (folder / path if path else None for path in (source.audio, source.enroll, source.trials))
    if source.format == "voxceleb" and root.name.endswith(".txt"):
        root, trials = root.parent, root
    if source.format in nist.CORE_TESTS and root.name.endswith(".ndx"):
        source = source.model_copy(update={"condition": nist.condition_of(str(root))})
        root = root.parent
    tree = Tree(root)
    imported = READERS[source.format](Release(source, tree, Tree(audio) if audio else tree, enroll, trials))
    named = {"enroll": enroll, "trials": trials}
    added = {kind: read_list(file) for kind, file in named.items() if file and kind not in imported.lists}
    return replace(imported, lists=imported.lists | added)


def _root(text: str, folder: Location) -> Location:
    """Only variables named as roots are read, so that a catalog cannot put a secret into a path."""
    if not re.fullmatch(r"\$\w+_ROOT", text):
        return folder / os.path.expanduser(text)
    if not (value := os.environ.get(text[1:])):
        raise SupervoxError(f"Set {text[1:]} to the corpus's folder or URL")
    return replace(Location.of(value), options=folder.options)
