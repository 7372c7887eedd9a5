"""The speakers and channel types of a NIST release's sessions, from whichever keys it has."""

import re

import polars as pl

from supervox.corpus.importers.source import Release
from supervox.corpus.lists.trial_files import nist_session
from supervox.corpus.tables import CELL, among, read_fields, read_lines

_SPEAKER_LISTS = {
    r"sre04_key-v2\.txt(\.gz)?": "segment _ _ side _ speaker gender",
    r"sre05-key-v7b\.txt(\.gz)?": "speaker segment _ _ side _ _ _ gender",
    r"speaker_list(\.txt)?": "speaker gender corpus segment side",
}
_MODEL_KEYS = {r"(?:.*_)?(\w+)\.model\.key": "model _ _ speaker", r"(\w+)\.modelkey\.csv": "model speaker"}
_COLUMNS = dict.fromkeys(("session", "speaker", "gender", "segment", "side"), pl.String)


def known_speakers(release: Release, training: pl.DataFrame) -> pl.DataFrame:
    """List `session` and `speaker`, most trusted first. Speakers keep NIST's numbers, which recur across years."""
    found = [pl.DataFrame(schema=_COLUMNS)]
    for pattern, layout in _MODEL_KEYS.items():
        for path in release.tree.named(pattern):
            condition = re.sub(pattern, r"\1", path.rpartition("/")[2].lower())
            models = read_fields(release.tree.root / path, layout, CELL).filter(pl.col("speaker") != "NOT_SCORED")
            found.append(training.filter(condition=condition).join(models, on="model").select("session", "speaker"))
    found.append(_test_sides(release).select("session", "speaker"))
    for pattern, layout in _SPEAKER_LISTS.items():
        if location := release.tree.one(pattern):
            found.append(_of_year(release, read_fields(location, layout), pattern))
    return pl.concat(found, how="diagonal")


def channels(release: Release, sessions: pl.DataFrame, enrolment: pl.DataFrame, trials: pl.DataFrame) -> pl.Expr:
    """Give each session's channel type: `tel`, `mic`, or null where the release does not say."""
    tel, mic = pl.lit("tel"), pl.lit("mic")
    if release.options.format != "sre08":
        named = pl.concat_str("folder", "condition", pl.col("path").str.extract("(.*)/"), ignore_nulls=True)
        listed = pl.col("condition").is_not_null() | (release.options.format == "sre04")
        return pl.when(named.str.contains("(?i)mic|interview")).then(mic).when(listed).then(tel).alias("channel")
    sides = _test_sides(release)
    microphones, telephones = (
        [sides.filter(pl.col("text").str.contains(word))["session"]] for word in (":mic", ":phn")
    )
    if "c8" in trials.columns:
        for found, of_models, of_tests in ((microphones, "1-4", "1235"), (telephones, "5-8", "4678")):
            models, tests = (
                trials.filter(pl.any_horizontal(pl.col(f"^c[{numbers}]$") == "Y")) for numbers in (of_models, of_tests)
            )
            found += [enrolment.filter(among("model", models["model"]))["session"], tests["session"]]
    for path in release.tree.named(r".*header_info.*train\.csv"):
        kinds = read_fields(release.tree.root / path, "file _ kind", CELL)
        for found, kind in ((microphones, "interview"), (telephones, "phonecall")):
            segments = kinds.filter(kind=kind)["file"].str.replace(r"\.sph$", "")
            found.append(sessions.filter(among("segment", segments))["session"])
    is_mic, is_tel = (among("session", pl.concat(found)) for found in (microphones, telephones))
    return pl.when(is_mic).then(mic).when(is_tel).then(tel).alias("channel")


def _of_year(release: Release, table: pl.DataFrame, pattern: str) -> pl.DataFrame:
    year = release.options.format[-2:]
    of_year = pl.col("corpus").str.ends_with(year) if "corpus" in table.columns else pl.lit(f"sre{year}" in pattern)
    table = table.with_columns(
        pl.col("side", "gender").str.to_lowercase(), pl.col("segment").str.replace(r"\.sph$", "")
    )
    table = table.filter(of_year, pl.col("side").is_in(["a", "b"]), pl.col("gender").is_in(["f", "m"]))
    if year == "04":  # its files have one channel
        table = table.with_columns(side=pl.lit(None, pl.String))
    return table.with_columns(session=nist_session(pl.col("segment"), pl.col("side"))).select(*_COLUMNS)


def _test_sides(release: Release) -> pl.DataFrame:
    """SRE08's segment keys describe each side in a cell that starts with its speaker."""
    rows = []
    for path in release.tree.named(r".*test\.segment\.key"):
        for line in read_lines(release.tree.root / path)["line"][1:]:
            segment, *cells = line.split(",")
            sides = [cell for cell in cells[4:] if ":" in cell]
            # A cell's place is trusted only when both sides are there.
            for side, text in zip("ab", sides if len(sides) == 2 else [], strict=False):
                rows.append((f"{segment.removesuffix('.sph')}_{side}", text.partition(":")[0] or None, text))
    return pl.DataFrame(rows, dict.fromkeys(("session", "speaker", "text"), pl.String), orient="row")
