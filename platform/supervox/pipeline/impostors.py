"""Background sessions that a system keeps to stand in for strangers, so that any gallery can get a threshold.

Each is scored as if its speaker had not trained the back end: without their atoms, SVM negatives or cohort models.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from supervox.corpus.selection import draws, matches, sample, text_of, with_origins
from supervox.errors import SupervoxError
from supervox.pipeline.background import Background
from supervox.pipeline.branches import Branch
from supervox.pipeline.corpus import Corpus
from supervox.recipes.design import Input
from supervox.recipes.recipe import Recipe
from supervox.stages.features import Features, read_features
from supervox.stages.roots import impostors_node
from supervox.store.parts import Parts, read_index
from supervox.store.store import Digest, Store


@dataclass(frozen=True, eq=False)
class Impostors:
    sessions: pl.DataFrame
    """`session`, `_person`, and the columns that routes and the calibration read."""
    features: dict[Input, Features]
    speakers: dict[Branch, dict[str, int]]
    tests: dict[Branch, Parts]
    """In a published system, these and the gender `gaps` take the place of the features' parts."""
    gaps: dict[str, float]


def draw_impostors(recipe: Recipe, background: pl.DataFrame) -> pl.DataFrame:
    """A few sessions each of some speakers, whom `_person` numbers in the order drawn."""
    settings, routes = recipe.impostors, recipe.all_routes.items()
    table = with_origins(settings.candidates(background, "impostors")).filter(
        pl.any_horizontal(matches(background, route.test, f"routes.{name}.test") for name, route in routes)
    )
    table = table.with_columns(_first=pl.col("session").min().over("speaker"))  # renaming a speaker changes nothing
    table = table.with_columns(_person=draws(table["_first"], recipe.seed).rank("dense").cast(pl.Int64) - 1)
    table = table.filter(pl.col("_person") < settings.max_size)
    return sample(table, "session", settings.sessions_each, recipe.seed, "speaker")


def save_impostors(
    corpus: Corpus, recipe: Recipe, table: pl.DataFrame, backgrounds: Mapping[Branch, Background]
) -> Digest | None:
    if table.is_empty():
        return None
    ids, runner = table["session"].to_list(), corpus.runner
    columns = list(dict.fromkeys([*recipe.conditions, *recipe.calibration.side.columns]))
    wanted = frozenset(ids)
    features = {
        f"features_{number}": runner.index(
            tuple(piece for piece in corpus.features[source].parts if not wanted.isdisjoint(piece.ids))
        )
        for number, source in enumerate(recipe.inputs)
    }
    job = impostors_node(
        sessions=ids,
        persons=table["_person"].to_numpy(),
        speakers={"/".join(branch): each.speakers(ids) for branch, each in backgrounds.items()},
        columns={name: table.select(text_of(name).fill_null("")).to_series().to_list() for name in columns},
        **features,
    )
    return runner.run_here(job)


def open_impostors(store: Store, digest: Digest | None, recipe: Recipe, most: int = 2**31) -> Impostors:
    """Those of the first `most` speakers."""
    if digest is None:
        raise SupervoxError("This system keeps no background speakers to set a threshold by. Give a --threshold")
    arrays, header = store.read(digest), store.header(digest)
    ids, parts = arrays["session"].tolist(), {role: read_index(store, each) for role, each in header.parents.items()}
    columns = dict(zip(arrays["column"].tolist(), arrays["value"].T.tolist(), strict=True))
    table = pl.DataFrame({"session": ids, "_person": arrays["person"], **columns})
    features = [Features((), dict(zip(ids, frames, strict=False)), {}) for frames in header.summary.get("frames", ())]
    features = features or [read_features(store, parts[f"features_{at}"]) for at in range(len(recipe.inputs))]
    branches = {name: Branch(*name.split("/")) for name in arrays["branch"].tolist()}
    return Impostors(
        table.with_columns(pl.col(list(columns)).replace("", None)).filter(pl.col("_person") < most),
        dict(zip(recipe.inputs, features, strict=True)),
        {
            branch: dict(zip(ids, numbers, strict=True))
            for branch, numbers in zip(branches.values(), arrays["speaker"].T.tolist(), strict=True)
        },
        {branch: parts[f"tests/{name}"] for name, branch in branches.items() if f"tests/{name}" in parts},
        dict(zip(ids, header.summary.get("gaps", ()), strict=False)),
    )
