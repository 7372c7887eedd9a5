"""Which background sessions train which piece of which branch, and whether they suffice."""

from collections.abc import Collection, Iterator, Mapping
from itertools import product

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.corpus.copies import copies_of
from supervox.corpus.embeddings import MOST_VALUES
from supervox.corpus.selection import UNKNOWN, Selection, require_columns, sample, text_of, with_models, with_origins
from supervox.corpus.tables import refuse
from supervox.errors import SupervoxError
from supervox.models.em import LEAST_FRAMES_PER_GAUSSIAN
from supervox.pipeline.branches import POOLED, Branch
from supervox.recipes.design import Design, Input, NapSettings, Training
from supervox.recipes.recipe import Recipe
from supervox.stages.enrolment import Enrolment, Model, sessions_of
from supervox.stages.features import Features
from supervox.systems.interface import STRANGER

LEAST_DOMAIN_SESSIONS = 20

_MOST_ISV_SESSIONS = 256  # of one speaker, whose statistics a task holds together


class Background:
    """One branch's sessions. The `held_out` speakers and their copies may train the UBM, but nothing after it.

    With `features`, copies that came out with too little speech are left out.
    """

    def __init__(
        self, design: Design, sessions: pl.DataFrame, held_out: Collection[str] = (), features: Features | None = None
    ) -> None:
        self.design, self._features, self._columns = design, features, sessions.clear()
        self.candidates: set[str] = set()
        """Every session that a selection could draw, or draw a copy of."""
        self.copied: set[str] = set()
        # Numbered by first session, so that renaming a speaker changes no key.
        table = with_origins(sessions).with_columns(_person=pl.col("session").min().over("speaker").rank("dense"))
        self._speaker_of = dict(zip(table["session"], table["_person"], strict=True))
        self.ubm = (
            [] if design.vectors == "embeddings" else _ids(self._draw(table, design.ubm.sessions, "ubm.sessions"))
        )

        table = table.filter(~pl.col("speaker").is_in(list(held_out)))
        if table.is_empty():
            raise SupervoxError("no speaker is left when those that calibrate are held out")
        self._divide_for_vectors(table)
        self._divide_for_scoring(table)

    def speakers(self, sessions: Collection[str]) -> Array:
        """A copy has the number of its original's speaker, at whatever speed."""
        return np.array([self._speaker_of.get(session, STRANGER) for session in sessions], np.int64)

    def shortages(self) -> Iterator[str]:
        design, features, components = self.design, self._features, self.design.ubm.components
        if features and self.ubm and not design.borrow.ubm:
            most = sum(features.frames[each] for each in self.ubm) // LEAST_FRAMES_PER_GAUSSIAN
            if components > most:
                yield (
                    f"ubm.components is {components}, but the background has speech for at most {most} Gaussians "
                    f"of {LEAST_FRAMES_PER_GAUSSIAN} frames. Lower it, or add sessions"
                )
        yield from self._excess_ranks()
        # A cohort model's SVM does without its own speaker, and its Z-norm without one more.
        least = 2 + (design.norm.method == "zt")
        if self.negatives and len(set(self.speakers(self.negatives))) < least:
            yield f"svm.negatives selects too few speakers; at least {least} are needed"
        if self.plda and not 2 <= len(set(self.plda.values())) < len(self.plda):
            yield "PLDA needs two speakers, and one with several sessions. Add some, or set backend=cosine"
        if design.projection.needs_speakers and len(set(self.projection.values())) == len(self.projection):
            yield "LDA and WCCN need speakers with several sessions"
        sizes = {"norm.z_cohort": len(self.z_cohort), "norm.t_cohort": len(self.t_cohort)}
        for name, size in sizes.items():
            if 0 < size < (needed := max(2, design.norm.top_of(size) or 0)):
                yield f"{name} selects {size}, and at least {needed} are needed. Enlarge it, or lower norm.top"
        if 0 < len(self.domain) < LEAST_DOMAIN_SESSIONS:
            yield f"adaptation selects {len(self.domain)} sessions, and at least {LEAST_DOMAIN_SESSIONS} are needed"

    def _excess_ranks(self) -> Iterator[str]:
        design = self.design
        elements = design.ubm.components * design.frontend.dimensions
        size = design.vector_size(self._features.width if self._features else MOST_VALUES)
        repeats = "one for each session of a speaker{} after their first"
        limits = []
        if design.nap_rank and not design.borrow.nap:
            reason = repeats.format(" (or other group of nap.pairs)")
            limits += [("nap.rank", design.nap_rank, _most_directions(self.nap, design.nap), size - 1, reason)]
        if design.isv.rank and not design.borrow.isv:
            most = len(sessions_of(self.isv)) - len(self.isv)
            limits += [("isv.rank", design.isv.rank, most, elements - 1, repeats.format(""))]
        if self.extractor:
            limits += [("ivectors.rank", size, len(self.extractor) - 1, elements, "fewer than its sessions")]
        if self.projection:
            most = len(set(self.projection.values())) - 1
            limits += [
                ("projection.lda", design.projection.lda, most, size - design.nap_rank, "fewer than its speakers")
            ]
        for setting, rank, most, dimensions, reason in limits:
            remedy = "Lower it" + " (0 turns it off)" * (setting != "ivectors.rank")
            if rank > most:
                yield f"{setting} is {rank}, but the background allows at most {most}: {reason}. {remedy}, or add some"
            if rank > max(dimensions, 0):
                yield f"{setting} is {rank}, but the vectors' dimensions allow only {dimensions}. {remedy}"

    def _divide_for_vectors(self, table: pl.DataFrame) -> None:
        design = self.design
        self.nap = pl.DataFrame()
        self.extractor: list[str] = []
        self.isv: Enrolment = {}
        self.projection: dict[str, int] = {}
        self.domain: list[str] = []
        if design.vectors == "ivectors" and not design.borrow.ivectors:
            self.extractor = _ids(self._draw(table, design.ivectors.sessions, "ivectors.sessions"))
        if design.isv.rank and not design.borrow.isv:
            require_columns(self._columns, ["speaker"], "ISV")
            found = self._draw(table, design.isv.sessions, "isv.sessions").filter(pl.len().over("speaker") > 1)
            self.isv = self._models(_by_speaker(sample(found, "session", _MOST_ISV_SESSIONS, design.seed, "speaker")))
        if design.nap_rank and not design.borrow.nap:
            columns = [column for rule in design.nap.pairs for column in rule.same + rule.different]
            require_columns(self._columns, list(dict.fromkeys(columns)), f"NAP (nap.rank is {design.nap_rank})")
            self.nap = _paired(self._draw(table, design.nap.sessions, "nap.sessions"), design.nap)
        if design.vectors != "supervectors" and not design.borrow.backend:
            selection, setting = design.projection.sessions, "projection.sessions"
            if design.projection.needs_speakers:
                self.projection = self._labelled(table, selection, setting)
            else:
                self.projection = dict.fromkeys(_ids(self._draw(table, selection, setting)), 0)
            if design.adaptation.where:
                self.domain = _ids(self._draw(table, design.adaptation, "adaptation"))

    def _divide_for_scoring(self, table: pl.DataFrame) -> None:
        design = self.design
        self.negatives: list[str] = []
        self.plda: dict[str, int] = {}
        self.atoms: Enrolment = {}
        self.z_cohort: list[str] = []
        self.t_cohort: Enrolment = {}
        if design.backend == "svm":
            self.negatives = _ids(self._draw(table, design.svm.negatives, "svm.negatives"))
        if design.backend == "plda" and not design.borrow.backend:
            self.plda = self._labelled(table, design.plda.sessions, "plda.sessions")
        if design.backend == "sparse" and (selection := design.sparse.background).max_size:
            found = _by_speaker(self._match(table, selection, "sparse.background"))
            found = sample(found, "session", design.sparse.atoms.most, design.seed, "model")
            self.atoms = self._models(found, selection.max_size)
        if design.norm.uses_z:
            self.z_cohort = _ids(self._draw(table, design.norm.z_cohort, "norm.z_cohort"))
        if design.norm.uses_t:
            cohort = design.norm.t_cohort
            enrolment = with_models(self._match(table, cohort, "norm.t_cohort"), cohort.enrol_sessions)
            self.t_cohort = self._models(enrolment, cohort.max_size)

    def _labelled(self, table: pl.DataFrame, selection: Selection, setting: str) -> dict[str, int]:
        """Each session's speaker, of those that are known. Here a copy at another speed is another's."""
        if (known := table.filter(~pl.col("speaker").str.starts_with(UNKNOWN))).is_empty():
            raise SupervoxError(f"{setting} needs sessions whose speaker is known, and the background has none")
        found = _by_speaker(self._draw(known, selection, setting))
        return dict(zip(found["session"], found["model"].rank("dense"), strict=True))

    def _models(self, enrolment: pl.DataFrame, most: int | None = None) -> Enrolment:
        """Each model is named after a session of its speaker."""
        models = sample(enrolment, "model", most, self.design.seed).group_by("model").agg("session")
        return {name: Model(tuple(ids), self._speaker_of[name]) for name, ids in models.iter_rows()}

    def _match(self, table: pl.DataFrame, selection: Selection, setting: str) -> pl.DataFrame:
        found = selection.candidates(table, setting)
        self.candidates.update(_ids(found))
        if not (isinstance(selection, Training) and selection.augmented and self.design.variants):
            return found
        self.copied.update(_ids(found))
        copies = copies_of(found, self.design.variants)
        if self._features:
            copies = copies.filter(pl.col("session").is_in(list(self._features.frames)))
        self._speaker_of.update(zip(copies["session"], copies["_person"], strict=True))
        return pl.concat([found, copies])

    def _draw(self, table: pl.DataFrame, selection: Selection, setting: str) -> pl.DataFrame:
        return sample(self._match(table, selection, setting), "session", selection.max_size, self.design.seed)


def divide_background(
    recipe: Recipe,
    sessions: pl.DataFrame,
    features: Mapping[Input, Features] | None = None,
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
                backgrounds[branch] = Background(design, table, held_out, (features or {}).get(design.input))
                found = list(backgrounds[branch].shortages())
            except SupervoxError as error:
                found = [str(error)]
            faults += [f"Branch {branch.label}: {fault}" if branch.label else fault for fault in found]
    designs = (each.design for each in backgrounds.values())
    if not (faults or any(each.copied for each in backgrounds.values())) and any(each.variants for each in designs):
        faults = ["augment makes copies that no stage would use. Set such as svm.negatives.augmented=true"]
    if faults:
        raise SupervoxError("\n".join(faults))
    return backgrounds


def _by_gender(design: Design, sessions: pl.DataFrame) -> dict[str, pl.DataFrame]:
    if not design.ubm.by_gender or design.vectors == "embeddings" or sessions["gender"].is_null().all():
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


def _by_speaker(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(model=pl.col("session").min().over("speaker"))


def _ids(table: pl.DataFrame) -> list[str]:
    return table["session"].to_list()
