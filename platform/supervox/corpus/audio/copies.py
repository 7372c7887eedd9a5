"""The augmented copies of background sessions, as further rows of the catalog."""

import polars as pl

from supervox.corpus.audio.augmentation import Variant

_MARK = "~"


def copy_id(session: str, variant: Variant) -> str:
    return f"{session}{_MARK}{variant.name}"


def split_id(copy: str) -> tuple[str, str]:
    """A copy's original, and the rest of its id."""
    session, mark, name = copy.rpartition(_MARK)
    return session, mark + name


def copies_of(table: pl.DataFrame, variants: list[Variant]) -> pl.DataFrame:
    """At another speed, a voice counts as a new speaker's."""
    return pl.concat(
        table.with_columns(pl.col("session", "recording", *["speaker"] * (each.speed != 1)) + copy_id("", each))
        for each in variants
    )
