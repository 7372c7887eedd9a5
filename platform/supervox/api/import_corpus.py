"""`import`: writing a catalog for a corpus in another layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from supervox.api.check import check as check_catalog
from supervox.corpus import Catalog, Lists, held_lists, import_source, read_catalog
from supervox.corpus.audio.marks import with_rttm
from supervox.corpus.importers.catalog_writer import absent_audio, require_free, write_catalog
from supervox.corpus.importers.source import Imported, Source
from supervox.corpus.tables.table import FILE, ROW
from supervox.settings import as_list
from supervox.storage import Location, Url, validate
from supervox.training.validation import Validation


@dataclass(frozen=True, eq=False)
class Import:
    sessions: pl.DataFrame
    lists: dict[str, pl.DataFrame]  # those of `enroll`, `trials` and `probes` that there are
    absent: list[str]  # audio files
    notes: tuple[str, ...]
    checkup: Validation | None  # as `check` returns it; None if audio is absent or no check was wanted


def import_corpus(
    format: str,
    source: Url,
    catalog: Url,
    *,
    audio: Url | None = None,
    enroll: Url | None = None,
    trials: Url | None = None,
    background: Url | Sequence[Url] = (),
    rttm: Url | Sequence[Url] = (),
    check: bool = True,
    **options: Any,
) -> Import:
    """Write a catalog for a corpus in another layout, after checking its ids. Absent audio is listed, not refused.

    Args:
        format: "folder", "kaldi", "lhotse", "librispeech", "sidekit", "voxceleb", or "sre04" to "sre24".
        source: The corpus's folder or URL.
        catalog: A folder or URL that holds no catalog yet.
        audio: Where the audio is, if not in `source` or where its lists say.
        enroll: An enrolment list to use instead of the corpus's.
        trials: A trial list or key to use instead of the corpus's.
        background: Other catalogs, whose sessions are to train the system.
        rttm: Files of speech marks.
        check: Whether to go on to `check` the catalog, if all its audio is present.
        condition: A NIST test, such as "8conv-short3"; by default the core test.
        key_columns: The layout of a NIST key, such as "model,_,segment,side,label".
        segments: "sessions", or "speech" to make Kaldi's or Lhotse's segments marks in whole recordings.
        draw: Whether to draw a protocol for a corpus with no lists.
        eval_speakers: How many speakers it evaluates; by default a quarter, and at most 200.
        gallery: Make an open-set identification task with this many enrolled speakers.
        seed: Decides what is drawn.
    """
    folder = Location.of(catalog)
    places = {"root": source, "audio": audio, "enroll": enroll, "trials": trials}
    given = {name: Location.of(url).url for name, url in places.items() if url is not None}
    described = validate(Source, options | given | {"format": format.lower()}, "import")
    require_free(folder)
    imported = import_source(described, Location.of("."))
    if rttm:
        imported = replace(imported, sessions=with_rttm(imported.sessions, [*map(Location.of, as_list(rttm))]))
    _check_lists(imported, Location.of(source))
    for other in as_list(background):
        read_catalog(other)
    absent = absent_audio(imported)
    write_catalog(folder, imported, [*map(Location.of, as_list(background))])
    lists = {kind: table.drop(FILE, ROW, strict=False) for kind, table in imported.lists.items()}
    checkup = check_catalog(catalog) if check and not absent else None
    return Import(imported.sessions.drop(FILE, ROW), lists, absent, imported.notes, checkup)


def _check_lists(imported: Imported, location: Location) -> None:
    lists = Lists(Catalog(location, imported.sessions, {}, held_lists(imported, location)))
    if all([lists.enrolment is not None, lists.trials is not None]):
        lists.protocol(imported.sessions.clear())
