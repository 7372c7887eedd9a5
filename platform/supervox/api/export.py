"""`export`: writing scores and artifacts for other tools."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import xarray as xr

from supervox.api.sources import find
from supervox.corpus import read_catalog
from supervox.corpus.lists import bosaris
from supervox.errors import SupervoxError, listing
from supervox.report import exports, nist_submissions
from supervox.report.score_files import read_scores, write_csv
from supervox.storage import Location, Url
from supervox.store.dataset import open_dataset

_EXPORTS = (*sorted(nist_submissions.RECORDS), *nist_submissions.TABLES, "kaldi", "bosaris", "ark", "zarr")


@dataclass(frozen=True, eq=False)
class Export:
    files: list[Path]
    filled: pl.DataFrame  # the trials that had no score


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


def _submit(
    year: str, source: Url, path: Path, catalog: Url | None, condition: str | None, threshold: float | None, fill: bool
) -> Export:
    if catalog is None:
        raise SupervoxError("A submission needs the catalog whose trials it answers. Name it with --catalog")
    if threshold is not None and not math.isfinite(threshold):
        raise SupervoxError("--threshold must be a finite number")
    with exports.drafts(path, listed := path.with_name(f"{path.name}.filled.csv")) as (first, second):
        answers = nist_submissions.match_trials(read_catalog(catalog), *read_scores(source), fill=fill)
        if year in nist_submissions.TABLES:
            first.write_text(nist_submissions.as_table(year, answers), "utf-8")
        else:
            first.write_text(nist_submissions.as_records(year, answers, condition, threshold), "utf-8")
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
