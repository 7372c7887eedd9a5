"""NIST SRE releases: their training lists, indexes and keys, wherever those lie in the tree."""

import posixpath
import re

import polars as pl

from supervox.corpus.audio.marks import STEM
from supervox.corpus.importers.nist_metadata import channels, known_speakers
from supervox.corpus.importers.source import Imported, Release
from supervox.corpus.lists.trial_files import by_position, nist_session, read_list
from supervox.corpus.tables import (
    CELL,
    FILE,
    LABELS,
    ROW,
    among,
    as_label,
    read_fields,
    read_lines,
    read_table,
    refuse,
    split_fields,
    standardise,
)
from supervox.errors import SupervoxError, listing
from supervox.storage import Location

CORE_TESTS = {
    "sre04": "1side-1side",
    "sre05": "1conv4w-1conv4w",
    "sre06": "1conv4w-1conv4w",
    "sre08": "short2-short3",
    "sre10": "core-core",
}

_SUMMED = "summed|conv2w|convs"  # two talkers in one channel
_PLACE = ["session", "segment", "side", "gender", "condition", "folder", FILE, ROW]
_TSV_TRIALS = r"_(trial_key|trials)\.tsv"


def read_until_2010(release: Release) -> Imported:
    """Read one test of a release of 2004 to 2010. Other conditions' sessions with audio are kept as background."""
    condition, training, tests = _read_lists(release)
    enrolment = training.filter(condition=condition.partition("-")[0])
    trials = _labelled(release, tests.filter(condition=condition), condition)
    speakers = known_speakers(release, training)
    sessions = pl.concat(
        (
            table.select(pl.col(f"^({'|'.join(_PLACE)})$"), part=pl.lit(part))
            for part, table in [
                ("train", enrolment),
                ("test", trials),
                ("train", training),
                ("test", tests),
                ("test", speakers.drop_nulls("segment")),
            ]
        ),
        how="diagonal",
    ).unique("session", keep="first", maintain_order=True)
    needed = among("session", pl.concat([enrolment["session"], trials["session"]]))
    sessions = _with_audio(release, sessions.with_columns(name="segment"))
    sessions = sessions.filter(needed | (pl.col("found") & ~pl.col("condition").str.contains(_SUMMED).fill_null(False)))
    sessions = _with_speakers(sessions, speakers, enrolment, trials)
    sessions = sessions.with_columns(channels(release, sessions, enrolment, trials))
    microphone = (pl.col("channel") == "mic") & (release.options.format in ("sre05", "sre06"))
    subset = pl.format("{}-{}", "corpus", pl.when(microphone).then(pl.lit("mic")).otherwise("part"))
    sessions = sessions.with_columns(subset=subset).drop("found", "part", "folder", "condition")

    trials = _labelled_by_speakers(trials, enrolment, sessions).drop(
        "segment", "side", "gender", "condition", "folder", strict=False
    )
    lists = {"enroll": enrolment.select(FILE, ROW, "model", "session", condition=pl.lit(condition)), "trials": trials}
    notes = ["No key was found, so the trials have no labels."] if len(trials) and "label" not in trials else []
    if enrolment.is_empty() and len(trials):
        notes.append(f"There is no {condition.partition('-')[0]}.trn. Put the training discs under the same root.")
    return Imported(
        release.audio.root, sessions, {kind: table for kind, table in lists.items() if len(table)}, tuple(notes)
    )


def _with_audio(release: Release, sessions: pl.DataFrame) -> pl.DataFrame:
    """Find each session's file. Lists give its `name` alone, and each release has its own tree."""
    paths = release.audio.find_audio(sessions["name"])
    return sessions.with_columns(
        path=paths.fill_null(sessions["name"] + ".sph"),
        found=paths.is_not_null(),
        corpus=pl.lit(release.options.format),
        recording=f"{release.options.format}/" + pl.col("name"),
        role=pl.lit("eval"),
    ).drop("name")


def _read_lists(release: Release) -> tuple[str, pl.DataFrame, pl.DataFrame]:
    trn, ndx = (
        {release.tree.root / path: condition_of(path) for path in release.tree.named(rf".*\.{kind}")}
        for kind in ("trn", "ndx")
    )
    if not (trn or ndx):
        raise release.lacks(".trn or .ndx file")
    condition = release.options.condition or CORE_TESTS[release.options.format]
    offered = sorted(set(ndx.values()))
    if release.options.condition is None and len(offered) == 1:
        condition = offered[0]
    if condition not in offered and (offered or condition.partition("-")[0] not in trn.values()):
        choices = listing(offered or sorted(set(trn.values())))
        raise SupervoxError(f"{release.tree.root} has no lists for {condition}. Name one with --condition: {choices}")
    if release.enroll:
        trn = {release.enroll: condition.partition("-")[0]}
    empty = pl.DataFrame(schema=dict.fromkeys(["model", *_PLACE], pl.String) | {FILE: pl.Categorical, ROW: pl.UInt32})
    training = [_read_training(file).with_columns(condition=pl.lit(name)) for file, name in trn.items()]
    tests = [
        _read_index(file, name, whole=name == condition)
        for file, name in ndx.items()
        if name == condition or "-" in name
    ]
    training_table, test_table = (
        pl.concat([empty, *tables], how="diagonal").unique(
            ["condition", "model", "session"], keep="first", maintain_order=True
        )
        for tables in (training, tests)
    )
    return condition, training_table, test_table


def condition_of(path: str) -> str:
    return re.sub(r"^(fe)?male[-_.]|[-_.](fe)?male$", "", posixpath.basename(path).lower()[:-4])


def _read_training(location: Location) -> pl.DataFrame:
    """Read a .trn file. Before 2010 a model's gender is given by the folder alone."""
    lines = read_lines(location).with_columns(pl.col("line").str.replace_all(r"\s*,\s*", ","))
    table = split_fields(lines, ["model", "second", "third?"])
    sexed = pl.col("third").is_not_null() & pl.col("second").is_in(list("mfMF"))
    by_folder = re.findall(r"(?<![a-z])(f|m)(?:emale|ale)(?![a-z])", "/".join(str(location).lower().split("/")[-3:]))
    table = table.with_columns(
        gender=pl.when(sexed).then("second").otherwise(pl.lit(by_folder[-1] if by_folder else None, pl.String)),
        entry=pl.when(sexed).then("third").otherwise("second").str.extract_all("[^,]+"),
    )
    return _with_sessions(table.drop("second", "third").explode("entry").with_columns(side=pl.lit(None, pl.String)))


def _read_index(location: Location, condition: str, *, whole: bool) -> pl.DataFrame:
    table = read_fields(location, "model gender entry side?")
    refuse(table, ~pl.col("gender").is_in(list("mfMF")), "the second field must be m or f")
    table = table if whole else table.unique(["entry", "side"], keep="first", maintain_order=True)
    return _with_sessions(table).with_columns(condition=pl.lit(condition))


def _with_sessions(table: pl.DataFrame) -> pl.DataFrame:
    """The side is a suffix of the entry, or else a field of its own, or else the file has one channel."""
    entry = pl.col("entry").str.replace_all("\\", "/", literal=True)
    pattern = r"^(?<folder>.*/)?(?<segment>[^/:]+?)(?i:\.sph)?(?:[:_](?<suffix>[ABab]))?$"
    table = table.with_columns(entry.str.extract_groups(pattern).struct.unnest())
    refuse(
        table, pl.col("segment").is_null(), "a segment must be written as NAME.sph, NAME.sph:A or NAME.sph:B", "entry"
    )
    side = pl.coalesce("suffix", pl.col("side").str.extract("^([ABab])$")).str.to_lowercase()
    table = table.with_columns(pl.col("gender").str.to_lowercase(), side=side).drop("entry", "suffix")
    return table.with_columns(session=nist_session(pl.col("segment"), pl.col("side")))


def _labelled(release: Release, trials: pl.DataFrame, condition: str) -> pl.DataFrame:
    """Join the key by id. It is also the list of what is scored, where it flags that."""
    location = release.trials or release.tree.one(rf"(.*_)?{re.escape(condition)}[._-](trial)?[._-]?key(\.csv|\.txt)?")
    if location is None:
        return trials
    if columns := release.options.key_columns:
        names = re.findall(CELL, columns)
        if not {"model", "segment", "label"} <= set(names):
            raise SupervoxError("--key-columns must name model, segment and label, as in model,_,segment,side,label")
        key = standardise(by_position(read_lines(location), names, CELL), "label", LABELS, optional=False)
    else:
        key = read_list(location)
    if "segment" not in key.columns:
        raise SupervoxError(f"{location} is in no known layout. Name its columns with --key-columns")
    if release.options.format == "sre04":  # one channel, whatever side of the call it was
        key = key.with_columns(session=nist_session(pl.col("segment"), pl.lit(None, pl.String)))
    if trials.is_empty():
        return key.with_columns(pl.col("^side$").str.to_lowercase(), pl.col("segment").str.replace(r"\.sph$", ""))
    pair = ["model", "session"]
    refuse(key.join(trials, on=pair, how="anti"), pl.lit(True), "trials that the index lacks", *pair)
    if release.options.format != "sre10":
        refuse(trials.join(key, on=pair, how="anti"), pl.lit(True), f"trials that {location} lacks", *pair)
    return trials.join(key.drop(FILE, ROW, "segment", "side", strict=False), on=pair, maintain_order="left")


def _with_speakers(
    sessions: pl.DataFrame, speakers: pl.DataFrame, enrolment: pl.DataFrame, trials: pl.DataFrame
) -> pl.DataFrame:
    """A target trial's two ends have one speaker, so either may tell who the other is."""
    known = speakers.select("session", "speaker")
    links = enrolment.select("model", "session")
    if "label" in trials.columns:
        links = pl.concat([links, trials.filter(label="target").select("model", "session")])
    spread = links.join(known.unique("session", keep="first"), on="session", how="left", maintain_order="left")
    spread = spread.select("session", pl.col("speaker").drop_nulls().first().over("model"))
    known = pl.concat([known, spread]).drop_nulls().unique("session", keep="first")
    genders = speakers.select("session", keyed_gender="gender").drop_nulls().unique("session", keep="first")
    sessions = sessions.join(known, on="session", how="left").join(genders, on="session", how="left")
    return sessions.with_columns(gender=pl.coalesce("gender", "keyed_gender")).drop("keyed_gender")


def _labelled_by_speakers(trials: pl.DataFrame, enrolment: pl.DataFrame, sessions: pl.DataFrame) -> pl.DataFrame:
    """Without a key, labels follow from the speakers, if every one is known."""
    if "label" in trials.columns:
        return trials
    who = sessions.select("session", "speaker")
    models = enrolment.join(who, on="session").select("model", owner="speaker").unique("model")
    both = trials.join(models, on="model", how="left", maintain_order="left")
    same = both.join(who, on="session", how="left", maintain_order="left").select(pl.col("owner") == pl.col("speaker"))
    if same["owner"].has_nulls():
        return trials
    return trials.with_columns(label=as_label(pl.lit(same["owner"])))


def read_since_2016(release: Release) -> Imported:
    """Read a release of 2016 or later, whose lists are TSV files with headers."""
    name = re.escape(_chosen_set(release))
    listed = release.trials or release.tree.one(rf"{name}_trial_key\.tsv", rf"{name}_trials\.tsv")
    enroll = release.enroll or release.tree.one(rf"{name}_enrollment\.tsv", r".*_enrollment\.tsv")
    if listed is None or enroll is None:
        raise release.lacks("*_enrollment.tsv with its *_trials.tsv or *_trial_key.tsv")
    lists = {"enroll": read_list(enroll), "trials": read_list(listed)}
    if any("segment" not in table.columns for table in lists.values()):
        raise SupervoxError(f"{enroll} and {listed} must start with the columns modelid and segmentid")
    place = pl.col(f"^({FILE}|{ROW}|session|segment|side)$")
    sessions = pl.concat((table.select(place) for table in lists.values()), how="diagonal")
    sessions = sessions.unique("session", keep="first").with_columns(name=pl.col("segment").str.extract(STEM))
    for path in release.tree.named(rf"{name.replace('_audio', '(_audio)?')}_segment_key\.tsv")[:1]:
        metadata = read_table(release.tree.root / path, ["session"])
        kept = metadata.select(pl.col("^(speaker|gender|language)$"), name=pl.col("session").str.extract(STEM))
        sessions = sessions.join(kept.unique("name"), on="name", how="left")
    lists = {kind: table.drop("segment", "side", strict=False) for kind, table in lists.items()}
    return Imported(release.audio.root, _with_audio(release, sessions).drop("found"), lists)


def _chosen_set(release: Release) -> str:
    """Name the set to read. A release may hold several, such as sre18_dev and sre18_eval."""
    names = {re.sub(f"(?i).*/|{_TSV_TRIALS}$", "", path) for path in release.tree.named(f".*{_TSV_TRIALS}")}
    fitting = [name for name in names if (release.options.condition or "") in name and "visual" not in name]
    if names and len(fitting) != 1:
        raise SupervoxError(f"{release.tree.root}: name one set with --condition: {listing(sorted(names))}")
    return "".join(fitting)
