"""The nodes that end a training: the impostors that a system keeps, and the system itself."""

import numpy as np

from supervox.arrays import Array
from supervox.recipes.recipe import Recipe
from supervox.stages.job import Output, stage
from supervox.store.kinds import IMPOSTORS, SYSTEM
from supervox.store.store import Digest, Store


@stage(IMPOSTORS)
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


@stage(SYSTEM)
def system_node(
    _store: Store,
    /,
    *,
    recipe: Recipe,
    sessions: list[str],
    speakers: list[str],
    audio: list[str],
    pieces: dict[str, Digest],
    calibration: Digest | None,
    impostors: Digest | None,
    **_branches: Digest,
) -> Output:
    return Output({"session": sessions, "speaker": speakers, "audio": audio}, {"pieces": pieces})
