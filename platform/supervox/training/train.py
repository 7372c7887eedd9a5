"""Training a branch, from top to bottom: UBM, extractor, NAP, projection, back end and normalisation."""

from collections.abc import Collection, Mapping
from functools import partial

from supervox.arrays import Array
from supervox.backends import Upstream
from supervox.corpus import sessions_of
from supervox.engine import Engine, Output, node_op, op
from supervox.extractors import Extractor, Features, Sessions, Training
from supervox.extractors.ubm import train_ubm
from supervox.models.projection import ProjectionSettings
from supervox.recipes import Input
from supervox.spaces.nap import train_nap
from supervox.spaces.projection import fit_projection, fit_to_scatter, recentre
from supervox.spaces.space import model_points, write_space
from supervox.store import Digest, Store, ids_of, kinds
from supervox.system import Branch, load_scorer
from supervox.training.borrowed_speakers import renumber_speakers
from supervox.training.borrowing import Borrower
from supervox.training.training_sets import TrainingSets

_t_norm_node = node_op("t_norm_node", kinds.T_NORM)
_neighbours_node = node_op("neighbours_node", kinds.NEIGHBOUR_SEARCH)
_normalised_node = node_op("normalised_node", kinds.NORMALISED)


def train_branches(
    on: Engine, features: Mapping[Input, Features], sets: Mapping[Branch, TrainingSets], impostors: Collection[str] = ()
) -> dict[Branch, Digest]:
    """Train all branches at once, and return each one's scorer. The `impostors` will be scored as held out of it."""
    work = (
        partial(_train_branch, on.within(branch.label), branch, features, sets[branch], impostors) for branch in sets
    )
    return dict(zip(sets, on.together(work), strict=True))


def _train_branch(
    on: Engine, branch: Branch, features: Mapping[Input, Features], sets: TrainingSets, impostors: Collection[str]
) -> Digest:
    design = sets.background.design
    borrowed = Borrower(on, design, branch)
    training = Training(on, design, sets.background, Sessions(features[design.input], "background"), borrowed)

    ubm = None
    if design.extractor.uses_ubm:
        ubm = on.name("ubm", borrowed.ubm() or train_ubm(training, sets.ubm))
    extractor = design.extractor(on.store, design.extractor.train(training, sets.extractor, ubm))

    nap = None
    if design.nap_rank:
        nap = on.name("nap", borrowed.nap(extractor.encoding) or train_nap(training, extractor, sets.nap))

    back_end = borrowed.back_end(extractor.encoding, nap)
    if back_end is None:
        spaces = _train_spaces(training, sets, extractor, nap) if design.back_end.compares == "points" else []
        back_end = design.back_end.train(training, sets.back_end, Upstream(extractor, spaces, sets.domain))

    normalised = borrowed.norm(back_end)
    if design.borrow.backend or normalised:
        held_out = {*sets.z_cohort, *sets.t_cohort, *impostors}
        renumber_speakers(training, normalised or back_end, borrowed.lending_systems(), held_out)
    return normalised or _train_normalisation(training, sets, back_end)


def _train_spaces(training: Training, sets: TrainingSets, extractor: Extractor, nap: Digest | None) -> list[Digest]:
    """Return the space that the background defines and, after it, any that is centred on the domain of use."""
    on, design = training.on, training.design
    space_with = partial(write_space, training, extractor.encoding, nap, unit_length=design.unit_length)
    if not extractor.gives_embeddings:
        return [space_with(None)]
    unprojected = write_space(training, extractor.encoding, nap)
    settings = ProjectionSettings(**design.projection.model_dump(include=set(ProjectionSettings.model_fields)))
    fitting = partial(fit_projection, projection=settings)
    projections = [fit_to_scatter(training, "projection", fitting, extractor, unprojected, sets.projection)]
    if sets.domain:
        moving = partial(recentre, projection=projections[0])
        projections.append(fit_to_scatter(training, "adaptation", moving, extractor, unprojected, sets.domain))
    on.name("projection", projections[-1])
    return list(map(space_with, projections))


def _train_normalisation(training: Training, sets: TrainingSets, inner: Digest) -> Digest:
    on, sessions, norm = training.on, training.sessions, training.design.norm
    back_end = load_scorer(on.store, inner).back_end
    z_norm = t_norm = neighbours = None
    if norm.uses_z:
        tests = back_end.represent(on, sessions, sets.z_cohort, "Z cohort")
        cohort = on.name("z_cohort", on.index(tests))
        speakers = training.background.speakers(ids_of(tests))
        z_norm = on.write(z_norm_node(inner=inner, cohort=cohort, speakers=speakers, top=norm.top_of(len(speakers))))
    if norm.method == "zt":  # T-norm goes around Z-norm, so its cohort is Z-normalised too
        inner = on.write(_normalised_node(inner=inner, z=z_norm, t=None, neighbours=None))
        z_norm = None
    if norm.uses_t:
        members = training.background.enrolment(sets.t_cohort)
        cohort = on.name("t_cohort", on.index(load_scorer(on.store, inner).enroll(on, sessions, members, "T cohort")))
        top = norm.top_of(len(members))
        if norm.method == "at":
            plain = write_space(training, back_end.extractor.encoding)
            statistics = back_end.extractor.extract(on, sessions, sessions_of(members))
            means = on.index(model_points(on, "T cohort's means", plain, members, statistics))
            neighbours = on.write(_neighbours_node(space=plain, cohort=means, top=top))
        t_norm = on.write(_t_norm_node(inner=inner, cohort=cohort, top=None if neighbours else top))
    if z_norm or t_norm:
        return on.write(_normalised_node(inner=inner, z=z_norm, t=t_norm, neighbours=neighbours))
    return inner


@op(kinds.Z_NORM)
def z_norm_node(_store: Store, *, inner: Digest, cohort: Digest, speakers: Array, top: int | None) -> Output:
    return Output({"speaker": speakers})
