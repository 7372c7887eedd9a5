"""A protocol as rows for the systems layer: trials as row numbers, and each side's information."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from supervox.arrays import Rows
from supervox.corpus.catalog import Catalog
from supervox.corpus.lists.protocol import Protocol
from supervox.corpus.selection import text_of
from supervox.recipes.design import Input
from supervox.recipes.recipe import Recipe
from supervox.stages.features import Features
from supervox.systems.calibrated import SideInformation
from supervox.systems.interface import Pairs

type FeatureSets = Mapping[Input, Features]


def side_information(
    catalog: Catalog, recipe: Recipe, protocol: Protocol, enrolled: FeatureSets, tested: FeatureSets
) -> tuple[Rows, Rows, Pairs | None]:
    """Each model's and each test's id and side information, and the trials as rows of those."""
    side = recipe.calibration.side

    def facts(features: FeatureSets) -> pl.DataFrame:
        columns = [text_of(name).fill_null("unknown").alias(f"column:{name}") for name in side.columns]
        if side.duration and features:
            frames = pl.col("session").replace_strict(features[recipe.frontend].frames, default=None)
            columns.append((frames * recipe.frontend.shift_ms / 1000).alias("seconds"))
        return catalog.sessions.select("session", *columns)

    sessions = protocol.enrolment.select("session", id="model").join(facts(enrolled), on="session").drop("session")
    models = (
        sessions.sort(pl.all())
        .group_by("id", maintain_order=True)
        .agg(cs.float().sum(), cs.starts_with("column:").unique().sort().str.join("+"))
    )
    tests = (
        protocol.tests.sort()
        .to_frame("id")
        .join(facts(tested), left_on="id", right_on="session", maintain_order="left")
    )
    return _rows(models), _rows(tests), as_pairs(protocol, models["id"].to_list(), tests["id"].to_list())


def value_pairs(catalog: Catalog, recipe: Recipe, protocol: Protocol) -> set[str]:
    """The pairs of values that these trials need an offset for. No audio is needed to tell."""
    names: set[str] = set()
    if not recipe.calibration.side.pair:
        return names
    models, tests, listed = side_information(catalog, recipe, protocol, {}, {})
    for column in recipe.calibration.side.pair:
        distinct = (np.unique(side[f"column:{column}"], return_index=True)[1] for side in (models, tests))
        pairs = listed or Pairs(*np.reshape(np.meshgrid(*distinct), (2, -1)))
        names.update(SideInformation(pair=(column,)).inputs(models, tests, pairs))
    return names


def as_pairs(protocol: Protocol, models: Sequence[str], tests: Sequence[str]) -> Pairs | None:
    if protocol.trials is None:
        return None
    rows = protocol.trials.select(pl.col("model").cast(pl.Enum(models)), pl.col("session").cast(pl.Enum(tests)))
    return Pairs(*(column.to_physical().cast(pl.Int32).to_numpy() for column in rows))


def _rows(table: pl.DataFrame) -> Rows:
    return {column.name: np.array(column.to_list(), str if column.dtype == pl.String else float) for column in table}
