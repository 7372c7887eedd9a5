"""Who speaks in each trial of a key, and which condition it belongs to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.corpus import draws, text_of, with_speakers
from supervox.corpus.lists.key import Chunk, Key
from supervox.errors import SupervoxError, listing
from supervox.scoring.assessment import MAX_GROUPS

MAX_CONDITIONS = 100

_OF_MODEL = "enrol."
_UNKNOWN = "(empty)"


@dataclass(frozen=True, eq=False)
class CatalogTables:
    """What a catalog adds to a key, if there is one."""

    sessions: pl.DataFrame | None = None
    enrolment: pl.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Speakers:
    """The bootstrap's group for each model and test. A test of an unknown speaker has the group `count`."""

    of_model: Array
    of_test: Array
    count: int
    unit: str


def columns_of(by: Sequence[str]) -> list[str]:
    """The columns that `--by` options name, with "enroll." spelt as "enrol."."""
    return [column.strip().lower().replace("enroll.", _OF_MODEL) for option in by for column in option.split(",")]


def find_speakers(key: Key, context: CatalogTables) -> Speakers:
    """Group trials for the bootstrap. A model's speaker is that of its targets or, if unknown, the model itself."""
    known = context.sessions is not None and "speaker" in context.sessions.columns
    tests = test_values(key.sessions, context, pl.col("speaker")) if known else key.sessions.clear(len(key.sessions))
    target_of = np.full(len(key.models), len(tests))
    rank = key.sessions.rank("ordinal").to_numpy().astype(np.int64) - 1  # so that the key's order does not choose
    for chunk in key.chunks():
        np.minimum.at(target_of, chunk.models[chunk.is_target], rank[chunk.sessions[chunk.is_target]])
    spoken = tests[key.sessions.arg_sort()].extend_constant(None, 1)[target_of]
    models = spoken.fill_null("\t" + key.models)
    names = pl.concat([models, tests.alias(models.name)]).drop_nulls().unique()
    count = min(len(names), MAX_GROUPS)
    groups = (draws(names, 0).rank("ordinal").cast(pl.Int64) - 1) % count
    of_model, of_test = (ids.replace_strict(names, groups, default=count).to_numpy() for ids in (models, tests))
    return Speakers(of_model, of_test, count, "speakers" if spoken.is_not_null().any() else "models")


def speakers_of_models(sessions: pl.DataFrame, enrolment: pl.DataFrame) -> pl.DataFrame:
    """`model` and `speaker`, which is null unless the model's sessions name exactly one."""
    named = pl.col("speaker").drop_nulls()
    spoken = enrolment.select("model", "session").join(with_speakers(sessions), on="session")
    return spoken.group_by("model").agg(pl.when(named.n_unique() == 1).then(named.first())).sort("model")


def split_by(key: Key, context: CatalogTables, by: str) -> Iterator[tuple[str, Array]]:
    """Each combination of the columns' values that occurs, with a mask of its trials."""
    sources = [_source(key, context, column) for column in columns_of([by])]
    values = [column.unique().sort() for _, column in sources]
    numbers = [(field, column.rank("dense").to_numpy().astype(np.int64) - 1) for field, column in sources]
    shape = tuple(map(len, values))

    def combined(chunk: Chunk) -> Array:
        return np.asarray(np.ravel_multi_index([ranks[getattr(chunk, field)] for field, ranks in numbers], shape))

    present = np.unique(np.concatenate([np.unique(combined(chunk)) for chunk in key.chunks()]))
    if len(present) > MAX_CONDITIONS:
        raise SupervoxError(f"--by {by} makes {len(present):,} conditions, and the limit is {MAX_CONDITIONS}")
    condition = np.concatenate([np.searchsorted(present, combined(chunk)).astype(np.uint8) for chunk in key.chunks()])
    for number, places in enumerate(zip(*np.unravel_index(present, shape), strict=True)):
        yield ", ".join(names[int(at)] for names, at in zip(values, places, strict=True)), condition == number


def _source(key: Key, context: CatalogTables, column: str) -> tuple[str, pl.Series]:
    """Which field of a chunk indexes a column's values, and those values."""
    if column in key.conditions.columns:
        return "conditions", key.conditions[column].replace("", _UNKNOWN)
    return values_of(key.models, key.sessions, context, column)


def values_of(models: pl.Series, tests: pl.Series, context: CatalogTables, column: str) -> tuple[str, pl.Series]:
    """Whether a column of the catalog is the `models`' or the test `sessions`', and its value for each."""
    name = column.removeprefix(_OF_MODEL)
    if context.sessions is None or name not in context.sessions.columns:
        place = "the key. Name a catalog with --catalog" if context.sessions is None else "the key or the catalog"
        raise SupervoxError(f"There is no column {name} in {place}")
    if name == column:
        return "sessions", test_values(tests, context, text_of(name)).fill_null(_UNKNOWN)
    enrolment = (
        pl.DataFrame(schema={"model": pl.String, "session": pl.String})
        if context.enrolment is None
        else context.enrolment
    )
    values = enrolment.select("model", "session").join(
        context.sessions.select("session", value=text_of(name)), on="session"
    )
    joined = values.group_by("model").agg(pl.col("value").fill_null(_UNKNOWN).unique().sort().str.join("+"))
    _require(models, joined["model"], "The enrolment list lacks these models. Name the right one with --enroll")
    return "models", models.replace_strict(joined["model"], joined["value"])


def test_values(tests: pl.Series, context: CatalogTables, value: pl.Expr) -> pl.Series:
    """The value of an expression over the catalog, as text, for each test session."""
    assert context.sessions is not None
    _require(tests, context.sessions["session"], "The catalog lacks these sessions of the key")
    table = context.sessions.select("session", value=value)
    return tests.replace_strict(table["session"], table["value"], return_dtype=pl.String)


def _require(names: pl.Series, known: pl.Series, problem: str) -> None:
    if absent := names.filter(~names.is_in(known.implode())).sort().to_list():
        raise SupervoxError(f"{problem}: {listing(absent)}")
