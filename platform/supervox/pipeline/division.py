"""Divide the background among the branches, and refuse a recipe that it cannot support."""

from collections.abc import Collection, Iterator, Mapping
from itertools import product

import polars as pl

from supervox.corpus.embeddings.files import MAX_VALUES
from supervox.corpus.selection import require_columns
from supervox.corpus.tables.reading import refuse
from supervox.errors import SupervoxError
from supervox.models.em import MIN_FRAMES_PER_GAUSSIAN
from supervox.pipeline.background import Background, group_size
from supervox.pipeline.branches import POOLED, Branch
from supervox.recipes.design import Design, Input, NapSettings
from supervox.recipes.recipe import Recipe
from supervox.stages.enrolment import sessions_of
from supervox.stages.features import Features

MIN_DOMAIN_SESSIONS = 20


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
                found = list(_shortages(backgrounds[branch]))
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


def _shortages(background: Background) -> Iterator[str]:
    design, features, components = background.design, background.features, background.design.ubm.components
    if features and background.ubm and not design.borrow.ubm:
        most = sum(features.frames[each] for each in background.ubm) // MIN_FRAMES_PER_GAUSSIAN
        if components > most:
            yield (
                f"ubm.components is {components}, but the background has speech for at most {most} Gaussians "
                f"of {MIN_FRAMES_PER_GAUSSIAN} frames. Lower it, or add sessions"
            )
    yield from _excess_ranks(background)
    # A cohort model's SVM does without its own speaker, and its Z-norm without one more.
    least = 2 + (design.norm.method == "zt")
    if background.negatives and len(set(background.speakers(background.negatives))) < least:
        yield f"svm.negatives selects too few speakers; at least {least} are needed"
    if background.plda and not 2 <= len(set(background.plda.values())) < len(background.plda):
        yield "PLDA needs two speakers, and one with several sessions. Add some, or set backend=cosine"
    if design.projection.needs_speakers and 0 < len(set(background.projection.values())) == len(background.projection):
        yield "LDA and WCCN need speakers with several sessions"
    sizes = {"norm.z_cohort": len(background.z_cohort), "norm.t_cohort": len(background.t_cohort)}
    for name, size in sizes.items():
        if 0 < size < (needed := max(2, design.norm.top_of(size) or 0)):
            yield f"{name} selects {size}, and at least {needed} are needed. Enlarge it, or lower norm.top"
    if 0 < len(background.domain) < MIN_DOMAIN_SESSIONS:
        yield f"adaptation selects {len(background.domain)} sessions, and at least {MIN_DOMAIN_SESSIONS} are needed"


def _excess_ranks(background: Background) -> Iterator[str]:
    design = background.design
    elements = design.ubm.components * design.frontend.dimensions
    size = design.vector_size(background.features.width if background.features else MAX_VALUES)
    repeats = "one for each session of a speaker{} after their first"
    limits = []
    if design.nap_rank and not design.borrow.nap:
        reason = repeats.format(" (or other group of nap.pairs)")
        limits += [("nap.rank", design.nap_rank, _most_directions(background.nap, design.nap), size - 1, reason)]
    if design.isv.rank and not design.borrow.isv:
        most = len(sessions_of(background.isv)) - len(background.isv)
        limits += [("isv.rank", design.isv.rank, most, elements - 1, repeats.format(""))]
    if background.extractor:
        limits += [("ivectors.rank", size, len(background.extractor) - 1, elements, "fewer than its sessions")]
    if background.projection:
        most = len(set(background.projection.values())) - 1
        limits += [("projection.lda", design.projection.lda, most, size - design.nap_rank, "fewer than its speakers")]
    for setting, rank, most, dimensions, reason in limits:
        remedy = "Lower it" + " (0 turns it off)" * (setting != "ivectors.rank")
        if rank > most:
            yield f"{setting} is {rank}, but the background allows at most {most}: {reason}. {remedy}, or add some"
        if rank > max(dimensions, 0):
            yield f"{setting} is {rank}, but the vectors' dimensions allow only {dimensions}. {remedy}"


def _most_directions(paired: pl.DataFrame, nap: NapSettings) -> int:
    groups = (paired.select((1 / group_size(rule.same)).sum()).item() for rule in nap.pairs if rule.weight > 0)
    return sum(len(paired) - round(each or 0) for each in groups)
