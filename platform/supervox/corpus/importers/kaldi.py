"""A Kaldi data directory, or a folder of them."""

import posixpath

import polars as pl

from supervox.corpus.audio.marks import as_marks
from supervox.corpus.importers.source import Imported, Release, header_of, roles
from supervox.corpus.importers.wav_scp import parse_entry
from supervox.corpus.lists.trial_files import read_list
from supervox.corpus.tables import FILE, ROW, among, read_fields, read_lines, refuse, with_absent_columns, with_numbers
from supervox.storage import Location

_CUT = {"path": pl.String, "side": pl.String, "start": pl.Float64, "end": pl.Float64, "in_samples": pl.Boolean}


def read(release: Release) -> Imported:
    found = [posixpath.dirname(path) for path in release.tree.named(r"wav\.scp") if path.count("/") < 2]
    if not found:
        raise release.lacks("wav.scp, nor has any folder in it")
    folders = {name: release.tree.root / name for name in ([""] if "" in found else found)}
    recordings = pl.concat(_recordings(folder).with_columns(subset=pl.lit(name)) for name, folder in folders.items())
    if recordings.is_empty():
        raise release.lacks("entry in wav.scp")
    root, recordings = release.placed(recordings)
    parts = [_utterances(folders[name], _in_seconds(recordings.filter(subset=name), root)) for name in folders]
    sessions = pl.concat(parts, how="diagonal")
    listed = release.trials or release.tree.one("trials")
    trials = read_list(listed) if listed else None
    lists = {} if trials is None else {"trials": trials}
    if release.options.segments == "speech":
        sessions = as_speech(sessions, root)
    enrolment = read_list(release.enroll) if release.enroll else _enrolment(sessions, trials)
    if not enrolment.is_empty():
        lists["enroll"] = enrolment
    if lists and len(folders) > 1:
        used = among("session", pl.concat(table["session"] for table in lists.values()))
        evaluated = pl.col("subset").str.contains("(?i)test|eval") | (used.mean().over("subset") > 0.5)
        sessions = sessions.with_columns(roles(~(used | evaluated).any().over("session")))
    # Recipes copy a directory into subsets, such as one for each gender.
    sessions = sessions.sort(pl.col("speaker").is_null(), maintain_order=True)
    return Imported(root, sessions.unique(["session", "path", "side", "start", "end"], keep="first"), lists)


def _recordings(folder: Location) -> pl.DataFrame:
    parts = pl.col("line").str.extract_groups(r"^(?<recording>\S+)\s*(?<entry>.*)").struct.unnest()
    table = read_lines(folder / "wav.scp").select(FILE, ROW, parts)
    refuse(table, pl.col("entry") == "", "no file or command after the id", "recording")
    refuse(table, ~pl.col("recording").is_first_distinct(), "duplicate id", "recording")
    cuts = []
    for entry in table["entry"]:
        try:
            cuts.append(vars(parse_entry(entry)))
        except ValueError as error:
            cuts.append({"fault": str(error)})
    table = table.hstack(pl.DataFrame(cuts, _CUT | {"fault": pl.String}))
    for fault in table["fault"].drop_nulls().sort().head(1):
        problem = f"{fault}. supervox runs no command: write the audio to files, and list those"
        refuse(table, pl.col("fault") == fault, problem, "recording")
    return table.drop("entry", "fault").drop_nulls("path")


def _in_seconds(recordings: pl.DataFrame, root: Location) -> pl.DataFrame:
    cuts = recordings.select("path", "in_samples").iter_rows()
    rates = pl.Series([header_of(root / path).rate if in_samples else 1 for path, in_samples in cuts])
    return recordings.with_columns(pl.col("start") / rates, pl.col("end") / rates).drop("in_samples")


def _utterances(folder: Location, recordings: pl.DataFrame) -> pl.DataFrame:
    if (folder / "segments").exists():
        table = _segments(folder / "segments", recordings)
    else:
        # Entries that are cut from one file are one recording.
        table = recordings.with_columns(session="recording", recording="path")
    if (folder / "utt2spk").exists():
        table = _looked_up(table, read_fields(folder / "utt2spk", "session speaker"), "session")
        refuse(table, pl.col("speaker").is_null(), "utterances that utt2spk lacks", "session")
    table = with_absent_columns(table, "speaker")
    if (folder / "spk2gender").exists():
        table = _looked_up(table, read_fields(folder / "spk2gender", "speaker gender"), "speaker")
    # Kaldi's way to say that speakers are unknown is to make each utterance its own.
    return table.with_columns(speaker=pl.when((pl.col("speaker") != pl.col("session")).any()).then("speaker"))


def _looked_up(table: pl.DataFrame, values: pl.DataFrame, key: str) -> pl.DataFrame:
    values = values.unique(pl.exclude(ROW), keep="first", maintain_order=True)
    refuse(values, ~pl.col(key).is_first_distinct(), "a second, different entry", key)
    return table.join(values.drop(FILE, ROW), on=key, how="left", maintain_order="left")


def _segments(location: Location, recordings: pl.DataFrame) -> pl.DataFrame:
    table = with_numbers(read_fields(location, "session recording from to channel?"), "from", "to")
    refuse(table, ~among("recording", recordings["recording"]), "recordings that wav.scp lacks", "recording")
    refuse(table, ~pl.col("channel").is_in(["0", "1"]), "the channel must be 0 or 1", "session")
    table = table.join(recordings.drop(FILE, ROW), on="recording", maintain_order="left")
    offset = pl.col("start").fill_null(0)
    return table.with_columns(
        start=offset + pl.col("from"),
        end=pl.min_horizontal("end", pl.when(pl.col("to") != -1).then(offset + pl.col("to"))),
        side=pl.coalesce("side", pl.col("channel").replace({"0": "a", "1": "b"})),
    ).drop("from", "to", "channel")


def _enrolment(sessions: pl.DataFrame, trials: pl.DataFrame | None) -> pl.DataFrame:
    """Infer models: a speaker of the enrolment directory, or a speaker less their tests, or one utterance."""
    enrolling = sessions.filter(pl.col("subset").str.contains("(?i)enrol"))
    if enrolling.is_empty() and trials is not None:
        enrolling = sessions.filter(~among("session", trials["session"]), among("speaker", trials["model"]))
    found = enrolling.select(FILE, ROW, model=pl.coalesce("speaker", "session"), session="session")
    if trials is not None:
        alone = sessions.filter(among("session", trials["model"]), ~among("session", found["model"]))
        found = pl.concat([found, alone.select(FILE, ROW, model="session", session="session")])
    return found.unique(["model", "session"], keep="first", maintain_order=True)


def as_speech(sessions: pl.DataFrame, root: Location) -> pl.DataFrame:
    """Turn segments into speech marks, with one session for each speaker on each side of a recording.

    Whole files stay as they are.
    """
    whole = pl.col("start").is_null() & pl.col("end").is_null()
    cut = sessions.filter(~whole)
    refuse(cut, (pl.col("start") < 0) | (pl.col("end") <= pl.col("start")), "end must come after start", "session")
    lengths = {path: header_of(root / path).seconds for path in cut.filter(pl.col("end").is_null())["path"].unique()}
    ends = pl.coalesce("end", pl.col("path").replace_strict(lengths, default=None, return_dtype=pl.Float64))
    together = ["subset", "recording", "side", "speaker"]
    table = cut.group_by(together, maintain_order=True).agg(
        pl.exclude(*together, "start", "end").first(), pl.col("start").fill_null(0), ends
    )
    marks = [as_marks(zip(*times, strict=True)) for times in table.select("start", "end").iter_rows()]
    telling = [pl.when(pl.col(name).n_unique().over("recording") > 1).then(name) for name in ("side", "speaker")]
    table = table.drop("start", "end").with_columns(
        session=pl.concat_str("recording", *telling, separator="-", ignore_nulls=True),
        speech=pl.Series(marks, dtype=pl.String),
    )
    return pl.concat([sessions.filter(whole), table], how="diagonal")
