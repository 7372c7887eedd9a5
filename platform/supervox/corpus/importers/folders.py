"""Corpora whose folders say who speaks: plain folders, LibriSpeech and VoxCeleb."""

import polars as pl

from supervox.corpus.importers.source import AUDIO, Imported, Release, roles
from supervox.corpus.lists.trial_files import read_list
from supervox.corpus.tables import FILE, ROW, among, read_fields, read_lines, read_table, refuse, split_fields

_VOXCELEB_LISTS = (r".*veri_test2\.txt", r".*veri_test.*\.txt", r"list_test_all2?\.txt", r"list_test_hard2?\.txt")


def read_folder(release: Release) -> Imported:
    """Read SPEAKER/FILE or SPEAKER/RECORDING/FILE. A speakers.csv adds columns, such as `gender`."""
    table = release.audio.audio().with_columns(parts=pl.col("path").str.split("/"))
    parts = pl.col("parts")
    if (loose := table.filter(parts.list.len() < 2)).height == table.height:
        raise release.lacks("folder with audio files in it")
    table = table.filter(parts.list.len() > 1)
    # A lone folder at the top, such as `wav`, is no speaker.
    while table.select((parts.list.first().n_unique() == 1) & (parts.list.len().min() > 2)).item():
        table = table.with_columns(parts.list.slice(1))
    name = parts.list.join("/")
    bare = name.str.replace(AUDIO, "")
    sessions = table.select(
        session=pl.when(bare.is_unique()).then(bare).otherwise(name),
        path="path",
        speaker=parts.list.first(),
        recording=parts.list.head(pl.max_horizontal(parts.list.len() - 1, 2)).list.join("/").str.replace(AUDIO, ""),
    )
    if listed := release.tree.one(r"speakers\.(csv|tsv)"):
        speakers = read_table(listed, ["speaker"])
        refuse(speakers, ~pl.col("speaker").is_first_distinct(), "duplicate speaker", "speaker")
        sessions = sessions.join(speakers.drop(FILE, ROW), on="speaker", how="left")
    notes = (f"Left out {len(loose):,} audio files that are in no speaker's folder.",) if len(loose) else ()
    return Imported(release.audio.root, sessions, notes=notes)


def read_librispeech(release: Release) -> Imported:
    """Read LibriSpeech, where a chapter is a recording. Any subsets beside training ones are evaluated."""
    pattern = r"(?:(?<subset>[^/]+)/)?(?<speaker>\d+)/\d+/(?<session>(?<recording>\d+-\d+)-\d+)\.\w+$"
    found = release.audio.audio().with_columns(pl.col("path").str.extract_groups(pattern).struct.unnest())
    if (sessions := found.drop_nulls("session")).is_empty():
        raise release.lacks("file like READER/CHAPTER/READER-CHAPTER-0000.flac")
    training = sessions["subset"].str.starts_with("train").fill_null(False)
    if training.any() and not training.all():
        sessions = sessions.with_columns(roles(pl.lit(training)))
    listed = release.tree.one(r"speakers\.txt") or release.tree.root.parent / "SPEAKERS.TXT"
    if not listed.exists():
        return Imported(release.audio.root, sessions, notes=("There is no SPEAKERS.TXT, so genders are unknown.",))
    lines = read_lines(listed).filter(~pl.col("line").str.starts_with(";"))
    genders = split_fields(lines, ["speaker", "gender"], r"[^\s|]+").drop(FILE, ROW).unique("speaker")
    return Imported(release.audio.root, sessions.join(genders, on="speaker", how="left"))


def read_voxceleb(release: Release) -> Imported:
    """Read VoxCeleb's folders, trial lists and tables of speakers. Ids are the paths that its lists use."""
    name = pl.col("path").str.extract(r"([^/]+/[^/]+/[^/]+)$").str.replace(AUDIO, ".wav")
    sessions = release.audio.audio().with_columns(session=name).drop_nulls()
    listed = release.trials or release.tree.one(*_VOXCELEB_LISTS)
    lists, notes = {}, []
    if listed:
        trials = read_list(listed)
        if not (own := trials.filter(pl.col("model") == pl.col("session"))).is_empty():
            notes.append(f"Left out {len(own):,} trials of an utterance against itself.")
        trials = trials.filter(pl.col("model") != pl.col("session"))
        models = trials.unique("model", keep="first", maintain_order=True)
        enrolment = read_list(release.enroll) if release.enroll else models.select(FILE, ROW, "model", session="model")
        lists = {"enroll": enrolment, "trials": trials}
        named = pl.concat([enrolment["session"], trials["session"]]).unique()
        absent = named.to_frame().filter(~among("session", sessions["session"]))
        sessions = pl.concat([sessions, absent.select(path="session", session="session")])
    if sessions.is_empty():
        raise release.lacks("trial list, nor any file like id10001/VIDEO/00001.wav")
    if any(path.endswith(".m4a") for path in release.audio.files):
        notes.append("Left out the .m4a files, which cannot be decoded. Convert them to WAV or FLAC.")
    sessions = sessions.with_columns(
        speaker=pl.col("session").str.extract("^([^/]+)/"), recording=pl.col("session").str.extract("^(.+)/")
    )
    if listed:
        sessions = sessions.with_columns(roles(~among("session", named).any().over("speaker")))
    return Imported(release.audio.root, _with_voxceleb_genders(release, sessions), lists, tuple(notes))


def _with_voxceleb_genders(release: Release, sessions: pl.DataFrame) -> pl.DataFrame:
    if not (names := release.tree.named(r"vox\d_meta\.csv")):
        return sessions
    tables = pl.concat(read_fields(release.tree.root / name, "speaker _ gender", r"[^\t,]+") for name in names)
    genders = tables.select(pl.col("speaker", "gender").str.strip_chars()).unique("speaker")
    return sessions.join(genders, on="speaker", how="left")
