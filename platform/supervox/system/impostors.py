"""Background sessions that a system keeps to stand in for strangers, so that any gallery can get a threshold.

Each is scored as if its speaker had not trained the back end: without their atoms, SVM negatives or cohort models.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.corpus import draws, matches, sample, text_of, with_origins
from supervox.engine import Engine, Output, op
from supervox.errors import SupervoxError
from supervox.extractors import Features
from supervox.recipes import Background, Recipe
from supervox.storage import overlapped
from supervox.store import Digest, Parts, Store, kinds, read_index
from supervox.system.table import Branch, Corpus, Table


@dataclass(frozen=True, eq=False)
class Impostors:
    tests: Table
    persons: Array
    """The number of each test's speaker."""
    corpus: Corpus

    @classmethod
    def open(cls, store: Store, digest: Digest | None, recipe: Recipe, max_speakers: int = 2**31) -> Self:
        """Open those of the first so many speakers."""
        if digest is None:
            raise SupervoxError("This system keeps no background speakers to set a threshold by. Give a --threshold")
        arrays, header = store.read(digest), store.header(digest)
        parts = {role: read_index(store, index) for role, index in header.parents.items()}
        ids = arrays["session"].tolist()
        rows = sorted(np.flatnonzero(arrays["person"] < max_speakers).tolist(), key=ids.__getitem__)
        values = zip(arrays["column"].tolist(), arrays["value"][rows].T.tolist(), strict=True)
        columns = {name: [(value,) for value in column] for name, column in values}
        tests = Table([ids[row] for row in rows], [(ids[row],) for row in rows], columns)

        branches = [Branch(*role.split("/")) for role in arrays["branch"].tolist()]
        numbers = (dict(zip(ids, column, strict=True)) for column in arrays["speaker"].T.tolist())
        speakers = dict(zip(branches, numbers, strict=True))
        if published := header.summary:
            features = [Features((), dict(zip(ids, frames, strict=False))) for frames in published["frames"]]
            represented = {branch: parts[f"tests/{branch.role}"] for branch in branches}
            tests = replace(tests, gender_llrs=np.array(published["gaps"])[rows])
        else:
            features = [_read_features(store, parts[f"features_{at}"]) for at in range(len(recipe.inputs))]
            represented = {}
        corpus = Corpus(dict(zip(recipe.inputs, features, strict=True)), "background", speakers, represented)
        return cls(tests, arrays["person"][rows], corpus)


def draw_impostors(recipe: Recipe, background: pl.DataFrame) -> pl.DataFrame:
    """Draw a few sessions each of some speakers, whom `_person` numbers in the order drawn."""
    settings = recipe.impostors
    on_routes = (matches(background, route.test, f"routes.{name}.test") for name, route in recipe.all_routes.items())
    table = with_origins(settings.candidates(background, "impostors")).filter(pl.any_horizontal(on_routes))
    table = table.with_columns(_first=pl.col("session").min().over("speaker"))  # renaming a speaker changes nothing
    table = table.with_columns(_person=draws(table["_first"], recipe.seed).rank("dense").cast(pl.Int64) - 1)
    table = table.filter(pl.col("_person") < settings.max_size)
    return sample(table, "session", settings.sessions_each, recipe.seed, "speaker")


def save_impostors(
    on: Engine, corpus: Corpus, recipe: Recipe, drawn: pl.DataFrame, backgrounds: Mapping[Branch, Background]
) -> Digest:
    ids = drawn["session"].to_list()
    wanted = frozenset(ids)
    tables = (corpus.features[source].parts for source in recipe.inputs)
    indexes = (on.index(tuple(piece for piece in table if not wanted.isdisjoint(piece.ids))) for table in tables)
    job = impostors_node(
        sessions=ids,
        persons=drawn["_person"].to_numpy(),
        speakers={branch.role: background.speakers(ids) for branch, background in backgrounds.items()},
        columns={name: drawn.select(text_of(name).fill_null("")).to_series().to_list() for name in recipe.columns},
        **{f"features_{number}": index for number, index in enumerate(indexes)},
    )
    return on.write(job)


def _read_features(store: Store, parts: Parts) -> Features:
    if (first := store.header(parts[0].part)).kind is kinds.EMBEDDINGS:
        return Features(parts, outside_width=first.arrays["embedding"]["shape"][1])
    counts = overlapped(lambda piece: store.header(piece.part).summary["frames"], parts)
    return Features(parts, {session: count for part in counts for session, count in part.items()})


@op(kinds.IMPOSTORS)
def impostors_node(
    _store: Store,
    /,
    *,
    sessions: list[str],
    persons: Array,
    speakers: dict[str, Array],
    columns: dict[str, list[str]],
    **_features: Digest,
) -> Output:
    return Output(
        {
            "session": sessions,
            "person": persons,
            "branch": list(speakers),
            "speaker": np.column_stack(list(speakers.values())),
            "column": list(columns),
            "value": np.array(list(columns.values()), object).reshape(len(columns), len(sessions)).T,
        }
    )
