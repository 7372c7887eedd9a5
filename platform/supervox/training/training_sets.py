"""Which background sessions train each stage of each branch. A recipe that they cannot support is refused."""

from collections.abc import Collection, Mapping
from itertools import product

import polars as pl

from supervox.corpus import require_columns, with_models
from supervox.corpus.embeddings.files import MAX_VALUES
from supervox.corpus.tables.table import refuse
from supervox.errors import SupervoxError
from supervox.extractors import Features
from supervox.models.em import MIN_FRAMES_PER_GAUSSIAN
from supervox.recipes import Background, Design, Input, Models, Recipe
from supervox.spaces.nap import select_pairs
from supervox.system import Branch

_MIN_DOMAIN_SESSIONS = 20


class TrainingSets:
    """What each stage draws, in the order of training. A stage that the design lacks or borrows draws nothing."""

    def __init__(self, background: Background, outside_width: int) -> None:
        design = background.design
        width = design.extractor.width(design, outside_width)
        own_projection = design.extractor.gives_embeddings and not design.borrow.backend
        self.background = background
        self.ubm = _select_for_ubm(background) if design.extractor.uses_ubm else []
        if background.sessions.is_empty():
            raise SupervoxError("no speaker is left when those that calibrate are held out")
        self.extractor = design.extractor.select(background)
        self.nap = select_pairs(background, width) if design.nap_rank and not design.borrow.nap else pl.DataFrame()
        self.projection = _select_for_projection(background, width) if own_projection else {}
        self.domain = _select_domain(background) if design.adaptation.where else {}
        self.back_end = design.back_end.select(background)
        self.z_cohort = background.draw_ids(design.norm.z_cohort, "norm.z_cohort") if design.norm.uses_z else []
        self.t_cohort = _select_t_cohort(background) if design.norm.uses_t else {}
        for name, size in (("norm.z_cohort", len(self.z_cohort)), ("norm.t_cohort", len(self.t_cohort))):
            needed = max(2, design.norm.top_of(size) or 0)
            background.require(
                size == 0 or size >= needed,
                f"{name} selects {size}, and at least {needed} are needed. Enlarge it, or lower norm.top",
            )


def select_training_sets(
    recipe: Recipe,
    sessions: pl.DataFrame,
    features: Mapping[Input, Features] | None = None,
    held_out: Collection[str] = (),
) -> dict[Branch, TrainingSets]:
    """Apply the recipe's selections to the background. With `features`, also check the amount of speech."""
    if sessions.is_empty():
        raise SupervoxError(
            "There is no background session to train on. Give some sessions the role background or, "
            "in a catalog without roles, leave some speakers out of the lists"
        )
    require_columns(sessions, recipe.conditions, "The recipe's routing")
    sets, faults = {}, []
    for member, (name, route) in product(recipe.members, recipe.all_routes.items()):
        design = recipe.design(member, name)
        known = (features or {}).get(design.input)
        for gender, table in _by_gender(design, sessions).items():
            if gender and gender not in route.enrol.get("gender", [gender]):
                continue
            branch = Branch(member, name, gender)
            background = Background(design, table, held_out, known.frames if known else None)
            try:
                sets[branch] = TrainingSets(background, known.outside_width if known else MAX_VALUES)
            except SupervoxError as error:
                background.shortages = [str(error)]
            faults += [f"Branch {branch.label}: {fault}" if branch.label else fault for fault in background.shortages]
    if faults:
        raise SupervoxError("\n".join(faults))
    backgrounds = [selected.background for selected in sets.values()]
    if any(found.design.variants for found in backgrounds) and not any(found.copied for found in backgrounds):
        raise SupervoxError(
            "augment makes copies that no stage would use. Let one take them, as with svm.negatives.augmented=true"
        )
    return sets


def _by_gender(design: Design, sessions: pl.DataFrame) -> dict[str, pl.DataFrame]:
    if not (design.extractor.uses_ubm and design.ubm.by_gender) or sessions["gender"].is_null().all():
        return {"": sessions}
    problem = "background sessions without a gender; give them one, or set ubm.by_gender=false"
    refuse(sessions, pl.col("gender").is_null(), problem, "session")
    return {gender: sessions.filter(gender=gender) for gender in sorted(sessions["gender"].unique())}


def _select_for_ubm(background: Background) -> list[str]:
    design = background.design
    ids = background.draw(design.ubm.sessions, "ubm.sessions", background.everyone)["session"].to_list()
    if background.frames is not None and not design.borrow.ubm:
        max_components = sum(map(background.frames.__getitem__, ids)) // MIN_FRAMES_PER_GAUSSIAN
        background.require(
            design.ubm.components <= max_components,
            f"ubm.components is {design.ubm.components}, but the background has speech for at most {max_components} "
            f"Gaussians of {MIN_FRAMES_PER_GAUSSIAN} frames. Lower it, or add sessions",
        )
    return ids


def _select_for_projection(background: Background, width: int) -> dict[str, int]:
    """Return sessions with their speakers' numbers, which are all 0 unless LDA or WCCN needs them."""
    design = background.design
    if not design.projection.needs_speakers:
        return dict.fromkeys(background.draw_ids(design.projection.sessions, "projection.sessions"), 0)
    speakers = background.draw_labelled(design.projection.sessions, "projection.sessions")
    count = len(set(speakers.values()))
    background.require(count < len(speakers), "LDA and WCCN need speakers with several sessions")
    background.require_rank(
        "projection.lda", design.projection.lda, count - 1, "fewer than its speakers", width - design.nap_rank
    )
    return speakers


def _select_domain(background: Background) -> dict[str, int]:
    ids = background.draw_ids(background.design.adaptation, "adaptation")
    background.require(
        len(ids) >= _MIN_DOMAIN_SESSIONS,
        f"adaptation selects {len(ids)} sessions, and at least {_MIN_DOMAIN_SESSIONS} are needed",
    )
    return dict.fromkeys(ids, 0)


def _select_t_cohort(background: Background) -> Models:
    cohort = background.design.norm.t_cohort
    sessions = with_models(background.match(cohort, "norm.t_cohort"), cohort.enrol_sessions)
    return background.draw_models(sessions, cohort.max_size)
