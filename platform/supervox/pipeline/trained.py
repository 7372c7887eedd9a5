"""The root of a stored system: its recipe, its branches and whom it was trained on."""

from dataclasses import dataclass

import polars as pl

from supervox.corpus.protocol import with_speakers
from supervox.errors import SupervoxError
from supervox.pipeline.background import POOLED
from supervox.recipes.recipe import Recipe
from supervox.stages.job import Output, stage
from supervox.stages.runner import Runner
from supervox.store.kinds import SYSTEM
from supervox.store.store import Digest, Store

_POOLED_ROLE = "all"


@dataclass(frozen=True, eq=False)
class Trained:
    digest: Digest
    recipe: Recipe
    branches: dict[str, Digest]
    background: pl.DataFrame  # session, speaker
    pieces: dict[str, Digest]


def save_system(
    runner: Runner, recipe: Recipe, branches: dict[str, Digest], background: pl.DataFrame, pieces: dict[str, Digest]
) -> Trained:
    sessions, speakers = (column.to_list() for column in with_speakers(background).fill_null(""))
    roots = {branch or _POOLED_ROLE: digest for branch, digest in branches.items()}
    digest = runner.run_here(system_node(recipe=recipe, sessions=sessions, speakers=speakers, pieces=pieces, **roots))
    return open_system(runner.store, runner.name("system", digest))


def open_system(store: Store, digest: Digest) -> Trained:
    header = store.header(digest)
    if header.kind is not SYSTEM:
        raise SupervoxError(f"{header.location} holds {header.kind.name}, not a trained system")
    background = pl.DataFrame({name: values.tolist() for name, values in store.read(digest).items()})
    return Trained(
        digest,
        Recipe(**header.settings["recipe"]),
        {POOLED if role == _POOLED_ROLE else role: root for role, root in header.parents.items()},
        background.with_columns(pl.col("speaker").replace("", None)),
        {name: Digest(text) for name, text in header.summary["pieces"].items()},
    )


@stage(SYSTEM)
def system_node(
    _store: Store,
    /,
    *,
    recipe: Recipe,
    sessions: list[str],
    speakers: list[str],
    pieces: dict[str, Digest],
    **_branches: Digest,
) -> Output:
    return Output({"session": sessions, "speaker": speakers}, {"pieces": pieces})
