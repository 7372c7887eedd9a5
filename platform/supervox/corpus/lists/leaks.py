"""Evaluated speakers or audio that also train the system, and trials whose model and test share audio.

A leak is a row: its `kind`, the evaluated `session`, and the `other` session with its `speaker`.
"""

from collections.abc import Iterator
from typing import Literal

import polars as pl

from supervox.corpus.catalog import Catalog
from supervox.corpus.lists.protocol import Protocol, with_speakers
from supervox.corpus.tables import among, with_absent_columns
from supervox.errors import SupervoxError, listing
from supervox.hashing import sha256

type LeakPolicy = Literal["refuse", "drop", "allow"]

KINDS = {
    "session": "The lists name sessions of the background or the calibration",
    "speaker": "The lists name speakers of the background or the calibration",
    "recording": "The lists share recordings with the background or the calibration",
    "audio": "The lists hold the same audio as the background or the calibration",
    "trial": "These trials have the same audio on both sides",
}
NO_LEAKS = pl.DataFrame(schema=dict.fromkeys(("kind", "session", "other", "speaker"), pl.String))

_MIN_OVERLAP = 0.25  # of the shorter session; neighbouring segments and turns overlap a little
_BUCKET_SECONDS = 20


class Audit:
    """An audit applies a policy to the leaks that are found, and remembers what it did."""

    def __init__(self, policy: LeakPolicy) -> None:
        if policy not in ("refuse", "drop", "allow"):
            raise SupervoxError(f"leaks must be refuse, drop or allow, not {policy!r}")
        self.policy = policy
        self.leaks = NO_LEAKS
        self.dropped = NO_LEAKS.select("session", "speaker")

    @property
    def summary(self) -> str:
        """Say what was done about leaks. The text is empty if there were none."""
        if self.leaks.is_empty():
            return ""
        if self.policy == "allow":
            affected = self.leaks["session"].n_unique()
            return f"Leaks were allowed (--leaks allow). Evaluated sessions affected: {affected:,}."
        speakers = self.dropped.select(pl.coalesce("speaker", "session")).n_unique()
        return (
            "Leaks were dropped from the background (--leaks drop). "
            f"Speakers dropped: {speakers:,}; their sessions: {len(self.dropped):,}."
        )

    def settle(self, leaks: pl.DataFrame, background: pl.DataFrame) -> pl.DataFrame:
        """Return the background to go on with, or refuse. Only its sessions can be dropped."""
        if leaks.is_empty():
            return background
        fixed = leaks.filter((pl.col("kind") == "trial") | ~among("other", background["session"]))
        if self.policy != "allow" and not fixed.is_empty():
            remedy = "Mend the lists or train without those sessions, as --leaks drop changes only a new background"
            raise _refusal(leaks if self.policy == "refuse" else fixed, remedy)
        if self.policy == "refuse":
            raise _refusal(leaks, "Mend the catalog, or pass --leaks drop to take those speakers out of the background")
        self.leaks = pl.concat([self.leaks, leaks]).unique(["session", "other"], keep="first", maintain_order=True)
        if self.policy == "allow":
            return background
        dropped = with_speakers(background).filter(
            among("session", leaks["other"]) | among("speaker", leaks["speaker"])
        )
        self.dropped = pl.concat([self.dropped, dropped])
        return background.filter(~among("session", dropped["session"]))


def label_leaks(catalog: Catalog, protocol: Protocol, trained_on: pl.DataFrame) -> pl.DataFrame:
    """Find the leaks that the catalog's columns show. The two sides of a call count as two recordings."""
    metadata = with_absent_columns(catalog.sessions, "speaker", "recording").select(
        "session", "speaker", recording=pl.concat_str("recording", pl.col("side").fill_null("a"))
    )
    # Session ids may coincide between corpora, so a session is the catalog's when its speaker matches too.
    trained = with_speakers(trained_on).join(
        metadata.with_columns(own="session"), on=["session", "speaker"], how="left", nulls_equal=True
    )
    evaluated = metadata.filter(among("session", protocol.sessions))
    found = [
        _sharing_key(kind, evaluated.select("session", key=kind), trained.select("session", "speaker", key=key))
        for kind, key in (("session", "own"), ("speaker", "speaker"), ("recording", "recording"))
    ]
    return pl.concat(found).unique(["session", "other"], keep="first", maintain_order=True)


def audio_leaks(audio: pl.DataFrame, protocol: Protocol, trained_on: pl.DataFrame) -> pl.DataFrame:
    """Find the leaks that digests show. `audio` holds each `session` and its `Segment.audio`; see `with_audio`."""
    evaluated = audio.select("session", "audio").filter(among("session", protocol.sessions))
    trained = trained_on.select("session", "speaker", key="audio").drop_nulls("key")
    copies = evaluated.join(_overlaps(evaluated["audio"], trained["key"]), on="audio")
    return pl.concat([_sharing_key("audio", copies.select("session", "key"), trained), _in_trials(evaluated, protocol)])


def with_audio(sessions: pl.DataFrame, audio: pl.DataFrame) -> pl.DataFrame:
    """Return `session`, `speaker` and `audio`, which is null where the file was not read."""
    return with_speakers(sessions).join(audio, on="session", how="left", maintain_order="left")


def describe(leaks: pl.DataFrame) -> Iterator[str]:
    """Yield a line for each kind of leak. A session is named once, under its plainest kind."""
    named = pl.format("{} (speaker {})", "session", "speaker").fill_null(pl.col("session"))
    shown = leaks.unique("session", keep="first", maintain_order=True).with_columns(
        text=pl.when(pl.col("kind").is_in(["session", "speaker"]))
        .then(named)
        .otherwise(pl.format("{} = {}", "other", "session"))
    )
    for (kind,), rows in shown.group_by("kind", maintain_order=True):
        yield f"{KINDS[kind]}: {listing(rows['text'])}"


def _refusal(leaks: pl.DataFrame, remedy: str) -> SupervoxError:
    advice = f"These leaks would make the scores wrong. {remedy}. To go on regardless, pass --leaks allow."
    return SupervoxError("\n".join([*describe(leaks), advice]))


def _sharing_key(kind: str, evaluated: pl.DataFrame, trained: pl.DataFrame) -> pl.DataFrame:
    """Pair each session that shares a `key` with the other table with one partner; all pairs could be billions."""
    ours, theirs = evaluated.drop_nulls("key"), trained.drop_nulls("key").rename({"session": "other"})
    ours = ours.join(theirs, on="key", how="semi").sort("session")
    theirs = theirs.join(ours, on="key", how="semi").sort("other")
    pairs = pl.concat(
        [
            ours.join(theirs.unique("key", keep="first"), on="key"),
            ours.unique("key", keep="first").join(theirs, on="key"),
        ]
    )
    return pairs.select(pl.lit(kind).alias("kind"), "session", "other", "speaker").unique().sort("session", "other")


def _in_trials(evaluated: pl.DataFrame, protocol: Protocol) -> pl.DataFrame:
    tests = evaluated.filter(among("session", protocol.tests))
    enrolled = protocol.enrolment.select("model", "session").join(evaluated, on="session")
    overlapping = (
        enrolled.select("model", other="session", key="audio")
        .join(_overlaps(tests["audio"], enrolled["audio"]), on="key")
        .sort("other")
    )
    if protocol.trials is None:
        found = tests.join(overlapping.unique("audio", keep="first"), on="audio")
    else:
        suspects = tests.join(overlapping, on="audio", how="semi")
        trials = protocol.trials.select("model", "session").join(suspects, on="session")
        found = trials.join(overlapping.unique(["model", "audio"], keep="first"), on=["model", "audio"])
    rows = found.select(pl.lit("trial").alias("kind"), "session", "other", speaker=pl.lit(None, pl.String))
    return rows.unique().sort("session", "other")


def _overlaps(first: pl.Series, second: pl.Series) -> pl.DataFrame:
    """Find the pairs of an `audio` of the first and a `key` of the second that are largely the same samples."""
    first, second = (audio.filter(audio.str.contains(" ")).unique() for audio in (first, second))
    same = first.filter(first.is_in(second.implode())).to_frame("audio").with_columns(key="audio")
    # Spans are compared only where several sessions are cut from one channel.
    both = pl.concat([first, second]).unique()
    rivals = both.filter(both.str.split(" ").list.first().is_duplicated()).implode()
    ours, theirs = (_spans(audio.filter(audio.is_in(rivals))) for audio in (first, second))
    pairs = ours.join(theirs, on=["source", "bucket"]).filter(pl.col("audio") != pl.col("audio_right"))
    begin, end = pl.max_horizontal("begin", "begin_right"), pl.min_horizontal("end", "end_right")
    partly = (
        pairs.filter(end > begin, begin // _BUCKET_SECONDS == pl.col("bucket"))  # each pair of spans once
        .group_by("audio", key="audio_right")
        .agg(share=(end - begin).sum() / pl.min_horizontal("seconds", "seconds_right").first())
        .filter(pl.col("share") > _MIN_OVERLAP)
        .select("audio", "key")
    )
    return pl.concat([same, partly])


def _spans(audio: pl.Series) -> pl.DataFrame:
    """Make a row for each bucket of time in each span, so that a file's segments meet only their neighbours."""
    words = pl.col("audio").str.split(" ")
    times = pl.col("span").str.split("-").cast(pl.List(pl.Float64))
    first, last = ((pl.col(name) // _BUCKET_SECONDS).cast(pl.Int64) for name in ("begin", "end"))
    return (
        audio.to_frame("audio")
        .with_columns(source=words.list.first(), span=words.list.slice(1))
        .explode("span")
        .select("audio", "source", begin=times.list.first(), end=times.list.last())
        .with_columns(seconds=(pl.col("end") - pl.col("begin")).sum().over("audio"))
        .with_columns(bucket=pl.int_ranges(first, last + 1))
        .explode("bucket")
    )


def hash_speakers(speakers: pl.Series) -> pl.Series:
    """Replace speaker ids by their digests, as a published system holds them for leak checks."""
    return speakers.replace({name: f"sha256:{sha256(name.encode())}" for name in speakers.drop_nulls().unique()})


def unhash_speakers(trained_on: pl.DataFrame, catalog: Catalog) -> pl.DataFrame:
    """Put the catalog's own speaker ids in place of their digests."""
    if not trained_on["speaker"].str.starts_with("sha256:").any():
        return trained_on
    known = with_speakers(catalog.sessions)["speaker"].drop_nulls().unique()
    return trained_on.with_columns(pl.col("speaker").replace(hash_speakers(known), known))
