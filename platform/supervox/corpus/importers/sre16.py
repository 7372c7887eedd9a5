"""NIST SRE releases of 2016 and later, whose lists are TSV files with headers."""

import re

import polars as pl

from supervox.corpus.audio.marks import STEM
from supervox.corpus.importers.nist import with_audio
from supervox.corpus.importers.source import Imported, Release
from supervox.corpus.lists.trial_files import read_list
from supervox.corpus.tables.reading import FILE, ROW, read_table
from supervox.errors import SupervoxError, listing

_TRIALS = r"_(trial_key|trials)\.tsv"


def read(release: Release) -> Imported:
    tree, name = release.tree, re.escape(_chosen(release))
    listed = release.trials or tree.one(rf"{name}_trial_key\.tsv") or tree.one(rf"{name}_trials\.tsv")
    enroll = release.enroll or tree.one(rf"{name}_enrollment\.tsv") or tree.one(r".*_enrollment\.tsv")
    if listed is None or enroll is None:
        raise release.lacks("*_enrollment.tsv with its *_trials.tsv or *_trial_key.tsv")
    lists = {"enroll": read_list(enroll), "trials": read_list(listed)}
    if any("segment" not in each.columns for each in lists.values()):
        raise SupervoxError(f"{enroll} and {listed} must start with the columns modelid and segmentid")
    place = pl.col(f"^({FILE}|{ROW}|session|segment|side)$")
    sessions = pl.concat((each.select(place) for each in lists.values()), how="diagonal")
    sessions = sessions.unique("session", keep="first").with_columns(name=pl.col("segment").str.extract(STEM))
    for path in tree.named(rf"{name.replace('_audio', '(_audio)?')}_segment_key\.tsv")[:1]:
        facts = read_table(tree.root / path, ["session"]).with_columns(name=pl.col("session").str.extract(STEM))
        kept = facts.select(pl.col("^(name|speaker|gender|language)$")).unique("name")
        sessions = sessions.join(kept, on="name", how="left")
    lists = {kind: each.drop("segment", "side", strict=False) for kind, each in lists.items()}
    return Imported(release.audio.root, with_audio(release, sessions).drop("found"), lists)


def _chosen(release: Release) -> str:
    """A release may hold several sets, such as sre18_dev and sre18_eval."""
    names = {re.sub(f"(?i).*/|{_TRIALS}$", "", path) for path in release.tree.named(f".*{_TRIALS}")}
    fitting = [name for name in names if (release.options.condition or "") in name and "visual" not in name]
    if names and len(fitting) != 1:
        raise SupervoxError(f"{release.tree.root}: name one set with --condition: {listing(sorted(names))}")
    return "".join(fitting)
