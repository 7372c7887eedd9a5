"""Which background sessions train which piece of which branch, and whether they suffice."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from supervox.corpus.protocol import with_speakers
from supervox.corpus.selection import Selection
from supervox.corpus.tables import refuse
from supervox.errors import SupervoxError
from supervox.models.em import LEAST_FRAMES_PER_GAUSSIAN
from supervox.recipes.recipe import Recipe

POOLED = ""
"""The name of the one branch of a system that ignores gender."""


@dataclass(frozen=True, eq=False)
class Background:
    """One branch's sessions."""

    sessions: pl.Series
    ubm: list[str]
    nap: dict[str, str]  # with each session's speaker
    negatives: dict[str, str]  # likewise
    z_cohort: list[str]


def divide_background(
    recipe: Recipe, sessions: pl.DataFrame, frames: Mapping[str, int] | None = None
) -> dict[str, Background]:
    """Apply the recipe's selections. With each session's `frames`, also check the amount of speech."""
    if sessions.is_empty():
        raise SupervoxError(
            "There is no background session to train on. Give some sessions the role background or, "
            "in a catalog without roles, leave some speakers out of the lists"
        )
    branches = {POOLED: sessions}
    if recipe.ubm.by_gender and sessions["gender"].is_not_null().any():
        problem = "background sessions without a gender; give them one, or set ubm.by_gender=false"
        refuse(sessions, pl.col("gender").is_null(), problem, "session")
        branches = {gender: sessions.filter(gender=gender) for gender in sorted(sessions["gender"].unique())}

    backgrounds, faults = {}, []
    for branch, table in branches.items():
        try:
            backgrounds[branch] = _select(recipe, table)
            found = _shortages(recipe, backgrounds[branch], frames)
        except SupervoxError as error:
            found = [str(error)]
        faults += [f"Gender {branch}: {fault}" if branch else fault for fault in found]
    if faults:
        raise SupervoxError("\n".join(faults))
    return backgrounds


def _select(recipe: Recipe, table: pl.DataFrame) -> Background:
    def choose(selection: Selection, setting: str) -> dict[str, str]:
        # A session of an unknown speaker is taken for a speaker of its own.
        chosen = with_speakers(selection.choose(table, recipe.seed, setting))
        return {session: speaker or f"\0{session}" for session, speaker in chosen.iter_rows()}

    nap = choose(recipe.nap.sessions, "nap.sessions") if recipe.nap.rank else {}
    session_counts = Counter(nap.values())
    return Background(
        table["session"],
        ubm=list(choose(recipe.ubm.sessions, "ubm.sessions")),
        nap={session: speaker for session, speaker in nap.items() if session_counts[speaker] > 1},
        negatives=choose(recipe.svm.negatives, "svm.negatives"),
        z_cohort=list(choose(recipe.norm.z_cohort, "norm.z_cohort")) if recipe.norm.method == "z" else [],
    )


def _shortages(recipe: Recipe, background: Background, frames: Mapping[str, int] | None) -> list[str]:
    faults = []
    rank, components = recipe.nap.rank, recipe.ubm.components
    if rank > (most := len(background.nap) - len(set(background.nap.values()))):
        faults.append(
            f"nap.rank is {rank}, but the background allows at most {most}: one for each session of a speaker "
            "after their first. Lower it (0 turns NAP off), or add sessions with a speaker column"
        )
    if rank >= (size := components * recipe.frontend.dimensions):
        faults.append(f"nap.rank is {rank}, but supervectors have only {size} dimensions. Lower it")
    if recipe.norm.method == "z" and len(background.z_cohort) < 2:
        faults.append("norm.z_cohort selects one session, and Z-norm needs at least two")
    if len(set(background.negatives.values())) < 2:
        faults.append("svm.negatives selects one speaker, and an SVM needs at least two")
    if frames is not None and components > (
        most := sum(map(frames.__getitem__, background.ubm)) // LEAST_FRAMES_PER_GAUSSIAN
    ):
        faults.append(
            f"ubm.components is {components}, but the background has speech for at most {most} Gaussians "
            f"of {LEAST_FRAMES_PER_GAUSSIAN} frames. Lower it, or add sessions"
        )
    return faults
