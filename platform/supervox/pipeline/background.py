"""Which background sessions train which piece of which branch, and whether they suffice."""

from collections.abc import Collection, Iterator, Mapping
from itertools import product

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.corpus.selection import Selection, require_columns, sample, text_of, with_models, with_origins
from supervox.corpus.tables import refuse
from supervox.errors import SupervoxError
from supervox.frontend.features import FrontEnd
from supervox.models.em import LEAST_FRAMES_PER_GAUSSIAN
from supervox.pipeline.branches import POOLED, Branch
from supervox.recipes.recipe import Design, NapSettings, Recipe
from supervox.stages.enrolment import Enrolment, Model
from supervox.stages.features import Features
from supervox.systems.interface import STRANGER


class Background:
    """One branch's sessions. The `held_out` speakers may train the UBM, but nothing after it."""

    def __init__(self, design: Design, sessions: pl.DataFrame, held_out: Collection[str] = ()) -> None:
        self.design = design
        self.candidates: set[str] = set()
        """Every session that a selection could draw."""
        table = with_origins(sessions)
        # Numbered by first session, so that renaming a speaker changes no key.
        numbers = table.select(pl.col("session").min().over("speaker").rank("dense")).to_series()
        self._speaker_of = dict(zip(table["session"], numbers, strict=True))
        self.ubm: list[str] = self._draw(table, design.ubm.sessions, "ubm.sessions")["session"].to_list()

        table = table.filter(~pl.col("speaker").is_in(list(held_out)))
        if table.is_empty():
            raise SupervoxError("no speaker is left when those that calibrate are held out")
        self.nap = pl.DataFrame()
        self.negatives: list[str] = []
        self.z_cohort: list[str] = []
        self.t_cohort: Enrolment = {}
        self.atoms: Enrolment = {}
        if design.backend == "svm":
            self.negatives = self._draw(table, design.svm.negatives, "svm.negatives")["session"].to_list()
        if design.nap_rank and not design.borrow.nap:
            columns = [column for rule in design.nap.pairs for column in rule.same + rule.different]
            require_columns(sessions, list(dict.fromkeys(columns)), f"NAP (nap.rank is {design.nap.rank})")
            self.nap = _paired(self._draw(table, design.nap.sessions, "nap.sessions"), design.nap)
        if design.backend == "sparse" and (selection := design.sparse.background).max_size:
            found = self._match(table, selection, "sparse.background")
            found = found.with_columns(model=pl.col("session").min().over("speaker"))
            self.atoms = self._models(
                sample(found, "session", design.sparse.atoms.most, design.seed, "model"), selection
            )
        if design.norm.uses_z:
            self.z_cohort = self._draw(table, design.norm.z_cohort, "norm.z_cohort")["session"].to_list()
        if design.norm.uses_t:
            cohort = design.norm.t_cohort
            enrolment = with_models(self._match(table, cohort, "norm.t_cohort"), cohort.enrol_sessions)
            self.t_cohort = self._models(enrolment, cohort)

    def speakers(self, sessions: Collection[str]) -> Array:
        return np.array([self._speaker_of.get(session, STRANGER) for session in sessions], np.int64)

    def shortages(self, frames: Mapping[str, int] | None) -> Iterator[str]:
        design, components = self.design, self.design.ubm.components
        most = components if frames is None else sum(frames[each] for each in self.ubm) // LEAST_FRAMES_PER_GAUSSIAN
        if components > most and not design.borrow.ubm:
            yield (
                f"ubm.components is {components}, but the background has speech for at most {most} Gaussians "
                f"of {LEAST_FRAMES_PER_GAUSSIAN} frames. Lower it, or add sessions"
            )
        if (rank := design.nap_rank) and not design.borrow.nap:
            if rank > (most := _most_directions(self.nap, design.nap)):
                yield (
                    f"nap.rank is {rank}, but the background allows at most {most}: one for each session of a speaker "
                    "(or other group of nap.pairs) after their first. Lower it (0 turns NAP off), or add such sessions"
                )
            if rank >= (size := components * design.frontend.dimensions):
                yield f"nap.rank is {rank}, but supervectors have only {size} dimensions. Lower it"
        # A cohort model's SVM does without its own speaker, and its Z-norm without one more.
        least = 2 + (design.norm.method == "zt")
        if self.negatives and len(set(self.speakers(self.negatives))) < least:
            yield f"svm.negatives selects too few speakers; at least {least} are needed"
        cohorts = {"z_cohort": len(self.z_cohort), "t_cohort": len(self.t_cohort)}
        for name, size in cohorts.items():
            if 0 < size < (needed := max(2, design.norm.top_of(size) or 0)):
                yield f"norm.{name} selects {size}, and at least {needed} are needed. Enlarge it, or lower norm.top"

    def _models(self, enrolment: pl.DataFrame, selection: Selection) -> Enrolment:
        """Each model is named after a session of its speaker."""
        models = sample(enrolment, "model", selection.max_size, self.design.seed).group_by("model").agg("session")
        return {name: Model(tuple(ids), self._speaker_of[name]) for name, ids in models.iter_rows()}

    def _match(self, table: pl.DataFrame, selection: Selection, setting: str) -> pl.DataFrame:
        found = selection.candidates(table, setting)
        self.candidates.update(found["session"])
        return found

    def _draw(self, table: pl.DataFrame, selection: Selection, setting: str) -> pl.DataFrame:
        return sample(self._match(table, selection, setting), "session", selection.max_size, self.design.seed)


def divide_background(
    recipe: Recipe,
    sessions: pl.DataFrame,
    features: Mapping[FrontEnd, Features] | None = None,
    held_out: Collection[str] = (),
) -> dict[Branch, Background]:
    """Apply the recipe's selections. With `features`, also check the amount of speech."""
    if sessions.is_empty():
        raise SupervoxError(
            "There is no background session to train on. Give some sessions the role background or, "
            "in a catalog without roles, leave some speakers out of the lists"
        )
    require_columns(sessions, recipe.conditions, "The recipe's routing")
    backgrounds, faults = {}, []
    for member, (name, route) in product(recipe.members, recipe.all_routes.items()):
        design = recipe.design(member, name)
        for gender, table in _by_gender(design, sessions).items():
            if gender and gender not in route.enrol.get("gender", [gender]):
                continue
            branch = Branch(member, name, gender)
            try:
                backgrounds[branch] = Background(design, table, held_out)
                found = list(backgrounds[branch].shortages(features[design.frontend].frames if features else None))
            except SupervoxError as error:
                found = [str(error)]
            faults += [f"Branch {branch.label}: {fault}" if branch.label else fault for fault in found]
    if faults:
        raise SupervoxError("\n".join(faults))
    return backgrounds


def _by_gender(design: Design, sessions: pl.DataFrame) -> dict[str, pl.DataFrame]:
    if not design.ubm.by_gender or sessions["gender"].is_null().all():
        return {POOLED: sessions}
    problem = "background sessions without a gender; give them one, or set ubm.by_gender=false"
    refuse(sessions, pl.col("gender").is_null(), problem, "session")
    return {gender: sessions.filter(gender=gender) for gender in sorted(sessions["gender"].unique())}


def _paired(table: pl.DataFrame, nap: NapSettings) -> pl.DataFrame:
    """The sessions that some rule pairs, with each value in the rules' columns as a number."""
    columns = list(dict.fromkeys(column for rule in nap.pairs for column in rule.same + rule.different))
    for column in columns:
        refuse(table, pl.col(column).is_null(), f"nap.pairs needs the {column} of these sessions", "session")
    values = {name: pl.col(name) if name == "speaker" else text_of(name) for name in columns}
    numbered = table.select(
        "session", **{f"_{name}": pl.col("session").min().over(value).rank("dense") for name, value in values.items()}
    )
    return numbered.filter(pl.any_horizontal(_group_size(rule.same) > 1 for rule in nap.pairs))


def _most_directions(paired: pl.DataFrame, nap: NapSettings) -> int:
    groups = (paired.select((1 / _group_size(rule.same)).sum()).item() for rule in nap.pairs if rule.weight > 0)
    return sum(len(paired) - round(each or 0) for each in groups)


def _group_size(same: Collection[str]) -> pl.Expr:
    return pl.len().over(pl.col("session").is_null(), *(f"_{name}" for name in same))
