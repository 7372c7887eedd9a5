"""Bringing corpora in, and sending results out."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
import xarray as xr

from supervox.api import checking
from supervox.api.locating import find
from supervox.corpus.audio.marks import with_rttm
from supervox.corpus.catalog import Catalog, held_lists, import_source, read_catalog
from supervox.corpus.importers.source import Imported, Source
from supervox.corpus.importers.writing import absent_audio, require_free, write_catalog
from supervox.corpus.lists import bosaris
from supervox.corpus.lists.protocol import Lists
from supervox.corpus.tables.reading import FILE, ROW
from supervox.errors import SupervoxError, listing
from supervox.pipeline.checkup import Checkup
from supervox.report import exports, submissions
from supervox.report.score_files import read_scores, write_csv
from supervox.settings import as_list
from supervox.storage.documents import validate
from supervox.storage.files import Location, Url
from supervox.store.dataset import open_dataset

_EXPORTS = (*sorted(submissions.RECORDS), *submissions.TABLES, "kaldi", "bosaris", "ark", "zarr")


@dataclass(frozen=True, eq=False)
class Import:
    sessions: pl.DataFrame
    lists: dict[str, pl.DataFrame]  # those of `enroll`, `trials` and `probes` that there are
    absent: list[str]  # audio files
    notes: tuple[str, ...]
    checkup: Checkup | None  # as `check` returns it; None if audio is absent or no check was wanted


@dataclass(frozen=True, eq=False)
class Export:
    files: list[Path]
    filled: pl.DataFrame  # the trials that had no score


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
    folder, places = Location.of(catalog), {"root": source, "audio": audio, "enroll": enroll, "trials": trials}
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
    checkup = checking.check(catalog) if check and not absent else None
    return Import(imported.sessions.drop(FILE, ROW), lists, absent, imported.notes, checkup)


def export(
    format: str,
    source: Url,
    destination: Url,
    *,
    catalog: Url | None = None,
    condition: str | None = None,
    threshold: float | None = None,
    fill_skipped: bool = False,
    artifact: str | None = None,
    variable: str | None = None,
) -> Export:
    """Write scores or an artifact for another tool.

    Args:
        format: For scores, "kaldi", "bosaris", or a NIST submission: "sre04" to "sre24". For an
            artifact, "ark" or "zarr".
        source: A run's output folder; or a file of scores, or an artifact's URL.
        destination: A local path that does not exist yet. An ark gets its scp beside it.
        catalog: For a submission, the catalog whose trials are answered.
        condition: Its name in the records, such as "short2-short3"; by default the catalog's.
        threshold: The score from which a record accepts; by default the Bayes threshold of calibrated scores.
        fill_skipped: Answer trials that have no score with 0, and list them beside the submission.
        artifact: A name in the output folder's artifacts.json.
        variable: What an ark holds; by default the artifact's largest variable.
    """
    if (format := format.lower()) not in _EXPORTS:
        raise SupervoxError(f"Unknown format {format}. Use {listing(_EXPORTS)}")
    if "://" in os.fspath(destination):
        raise SupervoxError("An export is written to a local path, not to a URL")
    path = Path(destination).expanduser().absolute()
    if format.startswith("sre"):
        return _submit(format, source, path, catalog, condition, threshold, fill_skipped)
    if format == "ark":
        archive = path.with_suffix(".ark") if path.suffix in (".ark", ".scp") else path.with_name(f"{path.name}.ark")
        with exports.drafts(archive, script := archive.with_suffix(".scp")) as (first, second):
            exports.write_ark(first, second, str(archive), _artifact(source, artifact), variable)
        return Export([archive, script], pl.DataFrame())
    with exports.drafts(path) as (draft,):
        if format == "zarr":
            exports.write_plain_zarr(draft, _artifact(source, artifact))
        else:
            (exports.write_kaldi_scores if format == "kaldi" else bosaris.write_scores)(draft, read_scores(source)[0])
    return Export([path], pl.DataFrame())


def _check_lists(imported: Imported, location: Location) -> None:
    lists = Lists(Catalog(location, imported.sessions, {}, held_lists(imported, location)))
    if all([lists.enrolment is not None, lists.trials is not None]):
        lists.protocol(imported.sessions.clear())


def _submit(
    year: str, source: Url, path: Path, catalog: Url | None, condition: str | None, threshold: float | None, fill: bool
) -> Export:
    if catalog is None:
        raise SupervoxError("A submission needs the catalog whose trials it answers. Name it with --catalog")
    if threshold is not None and not math.isfinite(threshold):
        raise SupervoxError("--threshold must be a finite number")
    with exports.drafts(path, listed := path.with_name(f"{path.name}.filled.csv")) as (first, second):
        answers = submissions.answer(read_catalog(catalog), *read_scores(source), fill=fill)
        if year in submissions.TABLES:
            first.write_text(submissions.as_table(year, answers), "utf-8")
        else:
            first.write_text(submissions.as_records(year, answers, condition, threshold), "utf-8")
        filled = answers.trials.filter(pl.col("score").is_null()).select("model", "session")
        if len(filled):
            write_csv(second, [filled])
    return Export([path, listed] if len(filled) else [path], filled)


def _artifact(source: Url, name: str | None) -> xr.Dataset:
    if (found := find(source)) is None:
        raise SupervoxError(f"{Location.of(source)} is neither an artifact nor the output folder of a run")
    if "" not in found.named and name not in found.named:
        raise SupervoxError(f"Name one of the run's artifacts with --artifact: {listing(found.named)}")
    return open_dataset(found.store, found.named.get(name or "", found.root))
