"""VoxCeleb's folders, trial lists and tables of speakers. Ids are the paths that its lists use."""

import polars as pl

from supervox.corpus.importers.source import AUDIO, Imported, Release, among, roles
from supervox.corpus.lists.trial_files import read_list
from supervox.corpus.tables.lines import read_fields
from supervox.corpus.tables.reading import FILE, ROW

_LISTS = (r".*veri_test2\.txt", r".*veri_test.*\.txt", r"list_test_all2?\.txt", r"list_test_hard2?\.txt")


def read(release: Release) -> Imported:
    name = pl.col("path").str.extract(r"([^/]+/[^/]+/[^/]+)$").str.replace(AUDIO, ".wav")
    sessions = release.audio.audio().with_columns(session=name).drop_nulls()
    listed = release.trials or next(filter(None, map(release.tree.one, _LISTS)), None)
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
    return Imported(release.audio.root, _with_genders(release, sessions), lists, tuple(notes))


def _with_genders(release: Release, sessions: pl.DataFrame) -> pl.DataFrame:
    if not (names := release.tree.named(r"vox\d_meta\.csv")):
        return sessions
    tables = pl.concat(read_fields(release.tree.root / name, "speaker _ gender", r"[^\t,]+") for name in names)
    genders = tables.select(pl.col("speaker", "gender").str.strip_chars()).unique("speaker")
    return sessions.join(genders, on="speaker", how="left")
