"""`check`: the tests that a run makes, all made before any stops the rest."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl

from supervox.corpus.catalog import Catalog, read_catalog
from supervox.corpus.faults import StorageError
from supervox.corpus.labels import contradictions, doubts
from supervox.corpus.leaks import Audit, LeakPolicy, audio_leaks, describe, label_leaks, with_audio
from supervox.corpus.probes import ProbeLists
from supervox.corpus.protocol import Lists, ListUrl, Protocol, with_speakers
from supervox.corpus.selection import text_of
from supervox.corpus.tables import collecting
from supervox.errors import SupervoxError
from supervox.frontend.features import FrontEnd
from supervox.pipeline.corpus import describe_bad
from supervox.pipeline.headers import inspect_sessions
from supervox.pipeline.plan import Plan
from supervox.recipes.design import OutsideEmbeddings
from supervox.recipes.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Checkup:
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
) -> Checkup:
    audit = Audit(policy)
    with collecting() as problems:
        catalog = read_catalog(url)
        catalog = replace(catalog, sessions=catalog.sessions.unique("session", keep="first", maintain_order=True))
        identifying = probes is not None or (trials is None and not catalog.lists["trials"] and catalog.lists["probes"])
        lists = ProbeLists(catalog, enroll, probes) if identifying else Lists(catalog, enroll, trials)
        background, protocol = _divide(catalog, lists, problems)
    tables_sound = not problems
    files = _inspect(catalog, recipe, problems)
    bad = files.drop_nulls("reason").select("session", "path", "reason")
    problems += [describe_bad(bad)] if len(bad) else []
    problems += contradictions(catalog, protocol)

    audio = files.select("session", "audio").drop_nulls()
    found = label_leaks(catalog, protocol, background), audio_leaks(audio, protocol, with_audio(background, audio))
    leaks = pl.concat(found).unique(["session", "other"], keep="first", maintain_order=True)
    with _noting(problems):
        audit.settle(leaks, background)
    notes = [*_rates(files), *doubts(catalog, protocol), *filter(None, [audit.summary]), *describe(audit.leaks)]
    if recipe is not None and not tables_sound:
        notes.append("The recipe's selections can be checked once the tables are mended.")
    elif recipe is not None:
        with _noting(problems):  # leaks have been reported, and must not hide the rest
            Plan(recipe, catalog, lists, scoring=protocol.has_trials, leaks="drop" if policy == "drop" else "allow")
    return Checkup(list(dict.fromkeys(problems)), notes, _hours(catalog, files, background), bad, leaks)


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except SupervoxError as error:
        problems.append(str(error))


def _divide(catalog: Catalog, lists: Lists, problems: list[str]) -> tuple[pl.DataFrame, Protocol]:
    """The background, and what is evaluated. Without usable lists, the roles alone say."""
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


def _inspect(catalog: Catalog, recipe: Recipe | None, problems: list[str]) -> pl.DataFrame:
    """As `inspect_sessions`, with a row for every session, and with the embeddings that the recipe or catalog names."""
    inputs = (
        recipe.inputs if recipe else [FrontEnd(), *(OutsideEmbeddings(name=each) for each in catalog.embedding_files)]
    )
    frontends = [each for each in inputs if isinstance(each, FrontEnd)]
    heard = catalog.sessions if frontends else catalog.sessions.clear()
    files = inspect_sessions(replace(catalog, sessions=heard), frontends)
    files = catalog.sessions.select("session").join(files, on="session", how="left", maintain_order="left")
    faults = dict.fromkeys(
        heard.filter(pl.col("path").is_null())["session"] if recipe else (), (str(catalog.location), "has no path")
    )
    identities: dict[str, str] = {}
    for each in inputs:
        if isinstance(each, OutsideEmbeddings):
            with _noting(problems):
                found = catalog.embeddings(each.name, catalog.sessions)
                faults, identities = faults | found.problems, identities | found.identities()

    def by_session(values: Mapping[str, str]) -> pl.Expr:
        return pl.col("session").replace_strict(values, default=None, return_dtype=pl.String)

    return files.with_columns(
        path=pl.coalesce(by_session({name: place for name, (place, _) in faults.items()}), "path"),
        reason=pl.coalesce(by_session({name: reason for name, (_, reason) in faults.items()}), "reason"),
        audio=pl.coalesce("audio", by_session(identities)),
    ).with_columns(seconds=pl.when(pl.col("reason").is_null()).then(pl.col("seconds").fill_null(0)))


def _rates(files: pl.DataFrame) -> list[str]:
    counts = files.drop_nulls("rate").group_by("rate").len().sort("rate").rows()
    return ["Sessions by rate: " + ", ".join(f"{count:,} at {rate:,} Hz" for rate, count in counts)] if counts else []


def _hours(catalog: Catalog, files: pl.DataFrame, background: pl.DataFrame) -> pl.DataFrame:
    sessions, trains = catalog.sessions, pl.col("session").is_in(background["session"].implode())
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
