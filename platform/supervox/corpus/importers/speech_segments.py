"""Segments as marks of speech in whole recordings, instead of as sessions."""

import polars as pl

from supervox.corpus.audio.marks import as_marks
from supervox.corpus.importers.source import header_of
from supervox.corpus.tables.reading import refuse
from supervox.storage.files import Location


def as_speech(sessions: pl.DataFrame, root: Location) -> pl.DataFrame:
    """Make one session for each speaker on each side of a recording. Whole files stay as they are."""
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
