"""Evaluating every model against every test, tile by tile on the workers. The catalog's speakers are the key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.corpus import draws
from supervox.engine import Engine
from supervox.report.conditions import CatalogTables, columns_of, speakers_of_models, test_values, values_of
from supervox.report.evaluation import Evaluation
from supervox.report.tile_sums import LabelledTile, over_tiles
from supervox.scoring.assessment import MAX_GROUPS, Assessment, assess
from supervox.scoring.metrics import SRE08
from supervox.training.experiment import Scores


@dataclass(frozen=True, eq=False)
class _Axis:
    ids: pl.Series
    speakers: Array  # numbered from 0; -1 where unknown


def evaluate_matrix(
    on: Engine, scores: Scores, context: CatalogTables, by: Sequence[str], *, calibrated: bool
) -> Evaluation | None:
    """Models and tests of unknown speakers are left out. The result is None unless there are trials of both kinds."""
    if context.sessions is None or "speaker" not in context.sessions.columns:
        return None
    owners, ids = speakers_of_models(context.sessions, scores.protocol.enrolment), scores.protocol.tests
    spoken = test_values(ids, context, pl.col("speaker"))
    names = pl.concat([owners["speaker"], spoken.alias("speaker")]).drop_nulls().unique()
    numbers = draws(names, 0).rank("ordinal").cast(pl.Int64) - 1
    models, tests = (
        _Axis(labels, speakers.replace_strict(names, numbers, default=-1, return_dtype=pl.Int32).to_numpy())
        for labels, speakers in ((owners["model"], owners["speaker"]), (ids, spoken))
    )
    row_of, column_of = ({name: at for at, name in enumerate(axis.ids)} for axis in (models, tests))
    places = [
        ([row_of[name] for name in tile.models], [column_of[name] for name in tile.tests]) for tile in scores.tiles
    ]
    groups = min(len(names), MAX_GROUPS)

    def judge(rows: Array, columns: Array) -> Assessment | None:
        counts = [np.bincount(speakers[speakers >= 0], minlength=len(names)) for speakers in (rows, columns)]
        if not 0 < counts[0] @ counts[1] < counts[0].sum() * counts[1].sum():
            return None
        labelled = (
            LabelledTile(tile.scores, rows[place[0]], columns[place[1]], groups)
            for tile, place in zip(scores.tiles, places, strict=True)
        )
        total = partial(over_tiles, on, [tile for tile in labelled if tile.size])
        return assess(total, groups, SRE08, calibrated=calibrated)

    if (overall := judge(models.speakers, tests.speakers)) is None:
        return None
    parts = {name: {value: judge(*axes) for value, *axes in _split(models, tests, context, name)} for name in by}
    return Evaluation(overall, parts, SRE08, calibrated, "speakers")


def _split(models: _Axis, tests: _Axis, context: CatalogTables, by: str) -> Iterator[tuple[str, Array, Array]]:
    """Yield each combination of the columns' values, with -1 as the speaker of the models and tests outside it."""
    sources = [values_of(models.ids, tests.ids, context, column) for column in columns_of([by])]
    for chosen in product(*(values.unique().sort() for _, values in sources)):
        speakers = {"models": models.speakers, "sessions": tests.speakers}
        for (axis, values), value in zip(sources, chosen, strict=True):
            speakers[axis] = np.where(values == value, speakers[axis], -1)
        yield ", ".join(chosen), speakers["models"], speakers["sessions"]
