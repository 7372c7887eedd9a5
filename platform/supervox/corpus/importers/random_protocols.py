"""Protocols for a corpus that has none. What is drawn follows from the ids and the seed, never from row order."""

from dataclasses import replace

import polars as pl

from supervox.corpus.importers.source import Imported, Source, roles
from supervox.corpus.selection import draws
from supervox.corpus.tables import among, as_label, with_absent_columns
from supervox.errors import SupervoxError

_MAX_SPEAKERS = 200  # unless more are asked for
_MAX_ENROLLING, _MAX_TESTS = 3, 20  # sessions of a speaker
_MAX_IMPOSTORS = 200  # models that a test meets


def with_protocol(imported: Imported, source: Source) -> Imported:
    """Draw roles, an enrolment list and trials.

    Evaluated speakers never train. One recording enrols a speaker, and the others meet the models of their gender.
    """
    table = _with_origins(imported.sessions, source.seed)
    eligible = table.filter(pl.col("speaker").is_not_null(), pl.col("recording").n_unique().over("speaker") > 1)
    has_roles = not table["role"].has_nulls()
    speakers = _shuffled_speakers(eligible.filter(role="eval") if has_roles else eligible, source.seed)
    total = table["speaker"].drop_nulls().n_unique()
    usual = len(speakers) if source.gallery else min(_MAX_SPEAKERS, len(speakers) if has_roles else max(4, total // 4))
    wanted = source.eval_speakers or usual
    speakers = speakers.head(wanted if has_roles or source.gallery else min(wanted, max(0, total - 2)))
    if source.eval_speakers and len(speakers) < wanted:
        raise SupervoxError(f"Only {len(speakers)} speakers can be evaluated: each needs two recordings, and two train")

    chosen = table.filter(among("speaker", speakers)).sort("_draw")
    enrols = pl.col("recording") == pl.col("recording").first().over("speaker")
    place = pl.int_range(pl.len()).over("speaker")
    enrolment = chosen.filter(enrols).filter(place < _MAX_ENROLLING).with_columns(model="speaker")
    tests = chosen.filter(~enrols).filter(place < _MAX_TESTS)
    if source.gallery:  # which is drawn from these, and needs no pairs
        return replace(imported, lists={"enroll": enrolment.select("model", "session"), "trials": tests})
    trials = _trials(enrolment, tests)
    if trials["label"].n_unique() < 2:
        note = "Drew no protocol: it takes two speakers of a gender with two recordings each, and two more to train."
        return replace(imported, notes=(*imported.notes, note))
    # The other party to an evaluated call is audible in it too.
    free = ~among("recording", chosen["recording"]) & pl.col("speaker").is_not_null()
    role = table.select(roles(free & pl.col("role").ne_missing("eval"))).to_series()
    lists = {"enroll": enrolment.select("model", "session").sort("model", "session"), "trials": trials}
    note = f"Drew a protocol for {len(speakers):,} of {total:,} speakers."
    return Imported(imported.audio_root, imported.sessions.with_columns(role), lists, (*imported.notes, note))


def with_gallery(imported: Imported, source: Source) -> Imported:
    """Draw an open-set task: some enrolled speakers form a gallery, half the rest are strangers, and half train."""
    if "enroll" not in imported.lists:
        raise SupervoxError(f"A gallery is drawn from an enrolment list, and {source.root} has none")
    table = _with_origins(imported.sessions, source.seed).drop_nulls("speaker")
    enrolment = imported.lists["enroll"].join(table.select("session", "speaker", "gender"), on="session")
    tests = imported.lists.get("trials", table.filter(~among("session", imported.lists["enroll"]["session"])))
    tested = table.filter(among("session", tests["session"]))
    size = min(source.gallery or 0, pl.concat([tested["speaker"], enrolment["speaker"]]).n_unique() // 2)
    if (gallery := _shuffled_speakers(enrolment, source.seed).head(size)).is_empty():
        raise SupervoxError(f"A gallery needs known speakers with two recordings each, and {source.root} has too few")
    enrolment = enrolment.filter(among("speaker", gallery), pl.col("model") == pl.col("model").min().over("speaker"))
    others = table.filter(~among("speaker", gallery)).select("speaker", "gender").unique("speaker")
    others = others.join(_shuffled_speakers(others, source.seed).to_frame().with_row_index("_turn"), on="speaker")
    turn = pl.col("_turn").rank("ordinal").over("gender", among("speaker", tested["speaker"]))
    training = others.filter(turn % 2 == 1)["speaker"]
    used = table.filter(among("session", enrolment["session"]))["recording"]
    probes = tested.filter(~among("speaker", training), ~among("recording", used))
    enrolment = enrolment.select("model", "session").sort("model", "session")
    strangers = probes.filter(~among("speaker", gallery))["speaker"].n_unique()
    note = f"Drew a gallery of {len(gallery):,} speakers, {strangers:,} strangers and {len(training):,} to train."
    return Imported(
        imported.audio_root,
        imported.sessions.with_columns(roles(among("speaker", training))),
        {"enroll": enrolment, "probes": probes.select("session").sort("session")},
        (*imported.notes, note),
    )


def _with_origins(sessions: pl.DataFrame, seed: int) -> pl.DataFrame:
    return with_absent_columns(sessions, "speaker", "recording").with_columns(
        pl.col("gender").fill_null(""),
        recording=pl.coalesce("recording", "path"),
        _draw=draws(sessions["session"], f"protocol {seed}"),
    )


def _shuffled_speakers(sessions: pl.DataFrame, seed: int) -> pl.Series:
    """Put the speakers in a random order, a pair of each gender at a time."""
    speakers = sessions.group_by("speaker").agg(pl.col("gender").max())
    speakers = speakers.with_columns(_draw=draws(speakers["speaker"], f"protocol {seed}"))
    return speakers.sort((pl.col("_draw").rank("ordinal").over("gender") - 1) // 2, "gender", "_draw")["speaker"]


def _trials(enrolment: pl.DataFrame, tests: pl.DataFrame) -> pl.DataFrame:
    models = enrolment.unique("model", keep="first", maintain_order=True).select(
        "model", "gender", enrolled="recording", _group=pl.int_range(pl.len()).over("gender") // _MAX_IMPOSTORS
    )
    tests = tests.select("session", "speaker", "recording").join(
        models.select("gender", "_group", speaker="model"), on="speaker"
    )
    return (
        models.join(tests, on=["gender", "_group"])
        .filter(pl.col("enrolled") != pl.col("recording"))
        .select("model", "session", label=as_label(pl.col("model") == pl.col("speaker")))
        .sort("model", "session")
    )
