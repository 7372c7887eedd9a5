"""Where the lists and the catalog's columns disagree about who speaks."""

from collections.abc import Iterator

import polars as pl

from supervox.corpus.catalog import Catalog
from supervox.corpus.lists.protocol import Protocol, with_speakers
from supervox.errors import listing


def contradictions(catalog: Catalog, protocol: Protocol) -> Iterator[str]:
    """Describe the models and labels that the catalog's known speakers contradict."""
    speakers = with_speakers(catalog.sessions).drop_nulls()
    enrolled = protocol.enrolment.select("model", "session").join(speakers, on="session").unique(["model", "speaker"])
    if not (mixed := enrolled.filter(pl.col("model").is_duplicated())).is_empty():
        yield f"These models are enrolled from several speakers: {listing(mixed['model'].unique().sort())}"
    if protocol.trials is None or "label" not in protocol.trials.columns:
        return
    models = enrolled.unique("model", keep="none").select("model", enrolled="speaker")
    trials = protocol.trials.select("model", "session", "label").join(models, on="model").join(speakers, on="session")
    same = pl.col("speaker") == pl.col("enrolled")
    for label, wrong, who in (("target", ~same, "different speakers"), ("nontarget", same, "one speaker")):
        if not (found := trials.filter(pl.col("label") == label, wrong)).is_empty():
            yield f"These trials are labelled {label}, but have {who}: {_trials(found)}"


def label_warnings(catalog: Catalog, protocol: Protocol) -> Iterator[str]:
    """Describe what the lists may mean, but seldom do."""
    sessions = catalog.sessions
    if "speaker" in sessions.columns:
        genders = sessions.select("speaker", "gender").drop_nulls().unique()
        if not (both := genders.filter(pl.col("speaker").is_duplicated())).is_empty():
            yield f"These speakers have both genders: {listing(both['speaker'].unique().sort())}"
    if protocol.trials is not None and "recording" in sessions.columns:
        origins = sessions.select("session", "recording", pl.col("side").fill_null("a")).drop_nulls()
        enrolled = protocol.enrolment.select("model", "session").join(origins, on="session")
        trials = protocol.trials.select("model", "session").join(origins, on="session")
        if not (found := trials.join(enrolled, on=["model", "recording", "side"], how="semi")).is_empty():
            yield f"These trials test a model on a recording that enrols it, which is too easy: {_trials(found)}"


def _trials(trials: pl.DataFrame) -> str:
    return listing((trials["model"] + " " + trials["session"]).sort())
