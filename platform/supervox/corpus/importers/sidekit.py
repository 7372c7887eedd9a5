"""SIDEKIT's id maps, indexes and keys, as HDF5 or text."""

import posixpath
import re

import polars as pl

from supervox.corpus.importers.source import Imported, Release, roles
from supervox.corpus.lists.bosaris import read_id_map
from supervox.corpus.lists.trial_files import read_list
from supervox.corpus.tables import FILE, ROW, among, read_fields, with_numbers
from supervox.errors import SupervoxError, listing
from supervox.storage import Location

_FRAMES_A_SECOND = 100


def read(release: Release) -> Imported:
    """Read the lists. The id maps that neither enrol nor test are the background, by speaker."""
    root = release.tree.root
    maps = _files(release, "id_?map")
    enrolling = [name for name in maps if re.search("(?i)enrol|trn", name)] or maps
    enroll = release.enroll or _one(release, enrolling, "--enroll")
    if enroll is None:
        raise release.lacks("idmap")
    enrolment = _id_map(enroll)
    lists = {"enroll": enrolment.select(FILE, ROW, "model", "session")}
    parts = [enrolment.drop("model")]
    if listed := release.trials or _one(release, _files(release, "key") or _files(release, "ndx"), "--trials"):
        lists["trials"] = trials = read_list(listed)
        tests = trials.unique("session", keep="first").select(FILE, ROW, "session", name="session")
        if cut := [_id_map(root / name) for name in maps if "test" in posixpath.basename(name).lower()]:
            named = (
                pl.concat(cut).with_columns(session="model").drop("model").filter(among("session", tests["session"]))
            )
            tests = pl.concat([named, tests.filter(~among("session", named["session"]))], how="diagonal")
        parts.append(tests)
    others = [
        name
        for name in maps
        if not re.search("(?i)enrol|trn|test", posixpath.basename(name))
        if (root / name).resolved() != enroll.resolved()
    ]
    parts += [_id_map(root / name).rename({"model": "speaker"}) for name in others]
    sessions = pl.concat(parts, how="diagonal").unique("session", keep="first", maintain_order=True)
    paths = release.audio.find_audio(sessions["name"]).fill_null(sessions["name"] + ".wav")
    role = roles(pl.col("speaker").is_not_null() if others else pl.lit(False))
    return Imported(release.audio.root, sessions.with_columns(role, path=paths).drop("name"), lists)


def _files(release: Release, kind: str) -> list[str]:
    """Find the lists of one kind. Of a list that is saved both ways, the HDF5 file is taken."""
    found = release.tree.named(rf".*{kind}.*\.(txt|h5|hdf5)")
    return list({posixpath.splitext(name)[0]: name for name in sorted(found, reverse=True)}.values())


def _one(release: Release, names: list[str], option: str) -> Location | None:
    if len(names) > 1:
        raise SupervoxError(f"{release.tree.root} has several lists. Name one with {option}: {listing(sorted(names))}")
    return release.tree.root / names[0] if names else None


def _id_map(location: Location) -> pl.DataFrame:
    if location.name.lower().endswith((".h5", ".hdf5")):
        table = read_id_map(location)
    else:
        table = read_fields(location, "model name start? end?")
        table = with_numbers(table.with_columns(pl.col("start", "end").replace("None", None)), "start", "end")
    frames = pl.col("start", "end")
    table = table.with_columns(pl.when(frames >= 0).then(frames))
    session = pl.concat_str("name", frames.cast(pl.Int64, strict=False), separator="-", ignore_nulls=True)
    return table.select(FILE, ROW, "model", "name", frames / _FRAMES_A_SECOND, session=session)
