"""Validating a catalog for `check`: the tests that a run makes, all made before any stops the rest."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl

from supervox.corpus import (
    Audit,
    Catalog,
    LeakPolicy,
    Lists,
    ListUrl,
    ProbeLists,
    Protocol,
    audio_leaks,
    describe,
    label_leaks,
    read_catalog,
    text_of,
    with_audio,
    with_speakers,
)
from supervox.corpus.embeddings.matching import MatchedEmbeddings
from supervox.corpus.lists.labels import contradictions, label_warnings
from supervox.corpus.tables.table import collecting
from supervox.errors import SupervoxError
from supervox.extractors import Features
from supervox.frontend.features import FrontEnd
from supervox.recipes import Input, OutsideEmbeddings, Recipe
from supervox.storage.faults import StorageError
from supervox.training.audio_headers import inspect_sessions
from supervox.training.corpus import NO_AUDIO, describe_bad
from supervox.training.experiment import Experiment
from supervox.training.training_sets import select_training_sets


@dataclass(frozen=True, eq=False)
class Validation:
    problems: list[str]
    """What would stop a run or make its results wrong. Empty if all is well."""
    notes: list[str]
    hours: pl.DataFrame  # role, gender, channel, speakers, sessions, hours
    bad_sessions: pl.DataFrame  # session, path, reason
    leaks: pl.DataFrame  # kind, session, other, speaker


def check_catalog(
    url: str | os.PathLike[str],
    enroll: ListUrl,
    trials: ListUrl,
    probes: ListUrl,
    recipe: Recipe | None,
    policy: LeakPolicy,
) -> Validation:
    audit = Audit(policy)
    with collecting() as problems:
        catalog = read_catalog(url)
        catalog = replace(catalog, sessions=catalog.sessions.unique("session", keep="first", maintain_order=True))
        identifying = probes is not None or (trials is None and not catalog.lists["trials"] and catalog.lists["probes"])
        lists = ProbeLists(catalog, enroll, probes) if identifying else Lists(catalog, enroll, trials)
        background, protocol = _divide(catalog, lists, problems)
    tables_sound = not problems
    inputs = _inputs(catalog, recipe)
    widths: dict[Input, Features] = {}
    files = _inspect_audio(catalog, inputs, problems)
    for outside in (source for source in inputs if isinstance(source, OutsideEmbeddings)):
        with _noting(problems):
            embeddings = catalog.embeddings(outside.name, catalog.sessions)
            files = _with_embeddings(files, embeddings)
            widths[outside] = Features((), outside_width=embeddings.vectors.shape[1])
    bad = files.drop_nulls("reason").select("session", "path", "reason")
    problems += [describe_bad(bad)] if len(bad) else []
    problems += contradictions(catalog, protocol)

    audio = files.select("session", "audio").drop_nulls()
    found = label_leaks(catalog, protocol, background), audio_leaks(audio, protocol, with_audio(background, audio))
    leaks = pl.concat(found).unique(["session", "other"], keep="first", maintain_order=True)
    with _noting(problems):
        audit.settle(leaks, background)
    notes = [*_rates(files), *label_warnings(catalog, protocol), *filter(None, [audit.summary]), *describe(audit.leaks)]
    if recipe is not None and not tables_sound:
        notes.append("The recipe's selections can be checked once the tables are mended.")
    elif recipe is not None:
        with _noting(problems):  # leaks have been reported, and must not hide the rest
            Experiment(
                recipe, catalog, lists, scoring=protocol.has_trials, leaks="drop" if policy == "drop" else "allow"
            )
            if widths and not background.is_empty():
                select_training_sets(recipe, background, widths)
    return Validation(list(dict.fromkeys(problems)), notes, _hours(catalog, files, background), bad, leaks)


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except SupervoxError as error:
        problems.append(str(error))


def _divide(catalog: Catalog, lists: Lists, problems: list[str]) -> tuple[pl.DataFrame, Protocol]:
    """Return the background, and what is evaluated. Without usable lists, the roles alone say."""
    nobody = pl.DataFrame(schema={"model": pl.String, "session": pl.String})
    background = catalog.sessions.filter(role="background")
    protocol = Protocol(nobody, catalog.sessions.filter(role="eval")["session"], None)
    with _noting(problems):
        background = lists.background()
    with _noting(problems):
        if lists.trials is not None:
            protocol = Protocol(nobody, lists.trials["session"].unique(), None)
    with _noting(problems):
        if lists.enrolment is not None or lists.trials is not None:
            protocol = lists.protocol(background)
    return background, protocol


def _inputs(catalog: Catalog, recipe: Recipe | None) -> list[Input]:
    """Return what the recipe reads or, without one, all that the catalog offers."""
    if recipe is not None:
        return recipe.inputs
    audio = [] if catalog.sessions["path"].is_null().all() else [FrontEnd()]
    return [*audio, *(OutsideEmbeddings(name=name) for name in catalog.embedding_files)]


def _inspect_audio(catalog: Catalog, inputs: list[Input], problems: list[str]) -> pl.DataFrame:
    """Return the table of `inspect_sessions`, with a row for every session."""
    sessions = catalog.sessions
    frontends = [source for source in inputs if isinstance(source, FrontEnd)]
    if frontends and sessions["path"].is_null().all():
        problems.append(NO_AUDIO)
        frontends = []
    files = inspect_sessions(catalog if frontends else replace(catalog, sessions=sessions.clear()), frontends)
    files = sessions.select("session").join(files, on="session", how="left", maintain_order="left")
    pathless = sessions.filter(pl.col("path").is_null(), bool(frontends))["session"]
    return _with_faults(files, dict.fromkeys(pathless, (str(catalog.location), "has no path")))


def _with_embeddings(files: pl.DataFrame, found: MatchedEmbeddings) -> pl.DataFrame:
    known = files.with_columns(pl.col("seconds").fill_null(0), audio=pl.coalesce("audio", _of(found.identities())))
    return _with_faults(known, found.problems)


def _with_faults(files: pl.DataFrame, faults: Mapping[str, tuple[str, str]]) -> pl.DataFrame:
    places, reasons = ({session: fault[at] for session, fault in faults.items()} for at in (0, 1))
    files = files.with_columns(path=pl.coalesce(_of(places), "path"), reason=pl.coalesce(_of(reasons), "reason"))
    return files.with_columns(pl.when(pl.col("reason").is_null()).then("seconds").alias("seconds"))


def _of(values: Mapping[str, str]) -> pl.Expr:
    return pl.col("session").replace_strict(values, default=None, return_dtype=pl.String)


def _rates(files: pl.DataFrame) -> list[str]:
    counts = files.drop_nulls("rate").group_by("rate").len().sort("rate").rows()
    return ["Sessions by rate: " + ", ".join(f"{count:,} at {rate:,} Hz" for rate, count in counts)] if counts else []


def _hours(catalog: Catalog, files: pl.DataFrame, background: pl.DataFrame) -> pl.DataFrame:
    sessions = catalog.sessions
    trains = pl.col("session").is_in(background["session"].implode())
    table = sessions.select(
        role=pl.when(trains).then(pl.lit("background")).otherwise(pl.lit("eval")),
        gender="gender",
        channel=text_of("channel") if "channel" in sessions.columns else pl.lit(None, pl.String),
        speaker=with_speakers(sessions)["speaker"],
        seconds=files["seconds"],
    )
    groups = table.drop_nulls("seconds").group_by("role", "gender", "channel")
    counted = groups.agg(
        speakers=pl.col("speaker").drop_nulls().n_unique(), sessions=pl.len(), hours=pl.col("seconds").sum() / 3600
    )
    return counted.sort("role", "gender", "channel")
