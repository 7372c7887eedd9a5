"""Trials among background speakers, in folds, for calibration by cross-validation."""

from collections.abc import Sequence

import polars as pl

from supervox.corpus.lists.protocol import Protocol
from supervox.corpus.selection import draws, sample, with_models, with_origins
from supervox.corpus.tables import as_label

_MAX_SPEAKERS = 100  # of a gender in a fold
_MAX_MODELS = 12  # of a speaker
_MAX_TESTS = 40  # of a speaker


def draw_folds(
    background: pl.DataFrame, folds: int, enrol_sessions: int, alike: Sequence[str], seed: int
) -> dict[int, Protocol]:
    """Draw labelled trials between the speakers of each fold that can have both kinds.

    Only speakers with two recordings take part, so that a target trial crosses recordings. A
    model's sessions are of one recording, and agree in the columns `alike`.
    """
    table = with_origins(background).filter(pl.col("recording").n_unique().over("speaker") > 1)
    table = sample(
        table.with_columns(pl.col("gender").first().over("speaker").fill_null("")),
        "speaker",
        _MAX_SPEAKERS * folds,
        seed,
        "gender",
    )
    table = table.with_columns(_draw=draws(table["speaker"], seed))
    place = pl.col("_draw").rank("dense").over("gender").cast(pl.Int64) - 1
    # Fewer folds, rather than one whose only speaker has nobody to be an impostor.
    table = table.with_columns(_fold=place % (pl.col("speaker").n_unique().over("gender") // 2).clip(1, folds))

    enrolment = with_models(table, enrol_sessions, alike).with_columns(_length=pl.len().over("model"))
    usual = enrolment.unique("model")["_length"].median() or 0
    enrolment = sample(enrolment.filter(pl.col("_length") >= usual), "model", _MAX_MODELS, seed, "speaker")
    metadata = ["speaker", "recording", "gender", "_fold"]
    models = enrolment.select("model", *metadata).unique("model")
    tests = sample(table, "session", _MAX_TESTS, seed, "speaker").select("session", *metadata)
    trials = (
        models.join(tests, on=["gender", "_fold"])
        .filter(pl.col("recording") != pl.col("recording_right"))
        .select("model", "session", "_fold", label=as_label(pl.col("speaker") == pl.col("speaker_right")))
        .sort("_fold", "model", "session")
    )
    return {
        fold + 1: Protocol.listed(enrolment.select("model", "session"), rows.drop("_fold"))
        for (fold,), rows in trials.group_by("_fold", maintain_order=True)
    }
