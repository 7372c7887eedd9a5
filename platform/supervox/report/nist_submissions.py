"""Scores as NIST wants them: a record for every trial of the index, in its order."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from supervox.corpus import Catalog, Lists
from supervox.corpus.audio.marks import STEM
from supervox.corpus.importers.nist import CORE_TESTS
from supervox.corpus.lists.trial_files import SUBMISSIONS
from supervox.corpus.tables import refuse
from supervox.errors import SupervoxError
from supervox.scoring.metrics import COSTS

RECORDS = SUBMISSIONS | {"sre05": SUBMISSIONS["sre08"], "sre06": SUBMISSIONS["sre08"]}
TABLES = {
    "sre16": "modelid segment side llr",
    **dict.fromkeys(("sre18", "sre19"), "modelid segmentid side LLR"),
    **dict.fromkeys(("sre21", "sre24"), "modelid segmentid LLR"),
}


class Answers(NamedTuple):
    trials: pl.DataFrame  # with `score`, which is null where there is none
    enrolment: pl.DataFrame
    calibrated: bool


def match_trials(catalog: Catalog, batches: Iterable[pl.DataFrame], calibrated: bool, *, fill: bool) -> Answers:
    """Match scores with the catalog's trials. Unless `fill` is set, every trial must have one."""
    lists = Lists(catalog)
    pair = ["model", "session"]
    if lists.trials is None or lists.enrolment is None:
        raise SupervoxError(f"A submission answers a trial list, and {catalog.location} lacks it or its enrolment list")
    scores = pl.concat(batch.select(*pair, "score") for batch in batches)
    trials = lists.trials.drop("score", "segment", "side", "gender", strict=False)
    trials = trials.join(scores, on=pair, how="left", maintain_order="left")
    refuse(trials, pl.struct(pair).is_duplicated(), "trials with more than one score", *pair)
    if trials["score"].is_null().all():
        raise SupervoxError(f"None of the scores is for a trial of {catalog.location}")
    if not fill:
        refuse(
            trials,
            pl.col("score").is_null(),
            "NIST wants every trial answered. Pass --fill-skipped to write 0 for these, which have no score",
            *pair,
        )
    segment = pl.coalesce(pl.col("^segment$"), pl.col("path").str.extract(STEM))
    places = catalog.sessions.select("session", segment=segment, side=pl.col("side").fill_null("a"))
    trials = trials.join(places, on="session", maintain_order="left")
    refuse(
        trials,
        pl.struct("model", "segment", "side").is_duplicated(),
        "NIST names a test by its file and side, which these trials share",
        *pair,
    )
    refuse(trials, (pl.col("model") + pl.col("segment")).str.contains(r"\s"), "ids cannot hold spaces", *pair)
    return Answers(
        trials, lists.enrolment.join(catalog.sessions.select("session", _sex="gender"), on="session"), calibrated
    )


def as_records(year: str, answers: Answers, condition: str | None, threshold: float | None) -> str:
    """Records with decisions, by default at the year's Bayes threshold. A trial without a score is never accepted."""
    if threshold is None and not answers.calibrated:
        raise SupervoxError("Decisions need calibrated scores. Run with calibration.enabled=true, or pass --threshold")
    if threshold is None:
        threshold = COSTS["sre10" if year == "sre10" else "sre08"].threshold
    if condition is None:
        condition = answers.enrolment["condition"][0] if "condition" in answers.enrolment.columns else None
    train, _, test = (condition or CORE_TESTS[year]).partition("-")
    if not (train and test) or len((train + test).split()) > 1:
        raise SupervoxError(f"--condition must be TRAINING-TEST, such as {CORE_TESTS[year]}")
    genders = answers.enrolment.group_by("model").agg(gender=pl.col("_sex").max())
    trials = answers.trials.join(genders, on="model", how="left", maintain_order="left")
    refuse(trials, pl.col("gender").is_null(), "a record needs the gender of these models", "model")
    records = trials.with_columns(
        pl.col("score").fill_null(0),
        train=pl.lit(train),
        test=pl.lit(test),
        adaptation=pl.lit("n"),
        decision=pl.when(pl.col("score") >= threshold).then(pl.lit("t")).otherwise(pl.lit("f")),
    )
    return records.select(RECORDS[year].split()).write_csv(separator=" ", include_header=False, quote_style="never")


def as_table(year: str, answers: Answers) -> str:
    if not answers.calibrated:
        raise SupervoxError(f"{year} takes log-likelihood ratios. Run with calibration.enabled=true")
    header = TABLES[year].split()
    columns = ["model", "segment", "side", "score"] if "side" in header else ["model", "segment", "score"]
    table = answers.trials.with_columns(pl.col("score").fill_null(0)).select(columns)
    return table.rename(dict(zip(columns, header, strict=True))).write_csv(separator="\t", quote_style="never")
