"""The augmented copies of background sessions, as further rows of the catalog."""

import polars as pl

from supervox.corpus.audio.augmentation import Variant

_MARK = "~"


def copy_id(session: str, variant: Variant) -> str:
    return f"{session}{_MARK}{variant.name}"


def split_id(copy: str) -> tuple[str, str]:
    """Split a copy's id into its original's id and the suffix."""
    session, mark, name = copy.rpartition(_MARK)
    return session, mark + name


def copies_of(table: pl.DataFrame, variants: list[Variant]) -> pl.DataFrame:
    """Make a row for each session and variant. A copy at another speed counts as a new speaker's."""
    return pl.concat(
        table.with_columns(
            pl.col("session", "recording", *([] if variant.speed == 1 else ["speaker"])) + copy_id("", variant)
        )
        for variant in variants
    )
