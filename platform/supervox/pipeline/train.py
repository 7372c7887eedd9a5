"""Train each branch: its space, then its back end, then its normalisation."""

from collections.abc import Callable, Mapping
from functools import partial

from supervox.pipeline.background import Background
from supervox.pipeline.borrowing import Borrower
from supervox.pipeline.branches import Branch, over_branches
from supervox.pipeline.corpus import Corpus
from supervox.pipeline.sessions import Sessions
from supervox.pipeline.spaces import Spaces
from supervox.pipeline.stored import open_stored
from supervox.stages.cohorts import neighbours_node, normalised_node, t_norm_node, z_norm_node
from supervox.stages.covariances import adapt_plda, fit_plda
from supervox.stages.enrolment import sessions_of
from supervox.stages.gmm import gmm_node
from supervox.stages.job import Job
from supervox.stages.linear import cosine_node, linear_gmm_node, plda_node
from supervox.stages.own_gmm import own_gmm_node
from supervox.stages.sparse import atomiser_node, enrol_atoms, sparse_node
from supervox.stages.svm import train_svm
from supervox.stages.vectors import adapt_models, make_vectors
from supervox.store.parts import ids_of
from supervox.store.store import Digest


def train_branches(corpus: Corpus, backgrounds: Mapping[Branch, Background]) -> dict[Branch, Digest]:
    def train(branch: Branch, background: Background) -> Digest:
        design, runner = background.design, corpus.runner.on_branch(branch.label)
        borrowed = Borrower(runner, design, branch)
        spaces = Spaces(Sessions(runner, corpus.features[design.input], "background"), background, borrowed)
        system = borrowed.backend(spaces.encoding, spaces.nap) or runner.run_here(_BACK_ENDS[design.backend](spaces))
        return borrowed.norm(system) or _normalise(spaces, system)

    return over_branches(corpus.runner.pool, backgrounds, train)


def _svm(spaces: Spaces) -> Job:
    sessions, background = spaces.sessions, spaces.background
    candidates = sessions.encoded(spaces.encoding, background.negatives)
    negatives = make_vectors(sessions.runner, "negatives", candidates, spaces.final)
    speakers = background.speakers(ids_of(negatives))
    return train_svm(sessions.runner, spaces.final, negatives, speakers, background.design.svm.keep)


def _plda(spaces: Spaces) -> Job:
    background, design = spaces.background, spaces.background.design
    fitting = partial(fit_plda, passes=design.plda.passes, smoothing=design.plda.smoothing)
    plda = spaces.points(spaces.trained, background.plda).fit("PLDA", fitting)
    if background.domain:
        adapting = partial(adapt_plda, plda=plda, within_share=design.adaptation.within_share)
        plda = spaces.domain(spaces.final).fit("adaptation", adapting)
    return plda_node(space=spaces.final, plda=spaces.sessions.runner.name("plda", plda))


def _sparse(spaces: Spaces) -> Job:
    background, runner, atoms = spaces.background, spaces.sessions.runner, None
    settings, seconds = background.design.sparse, background.design.frontend.shift_ms / 1000
    node = partial(atomiser_node, atoms=settings.atoms, space=spaces.final, frame_seconds=seconds)
    atomiser = runner.run_here(node(background=None))
    if background.atoms:
        parts = enrol_atoms(runner, "background atoms", atomiser, background.atoms, spaces.sessions.features)
        atoms = runner.name("background_atoms", runner.index(parts))
        if settings.atoms.choice == "distinct":
            atomiser = runner.run_here(node(background=atoms))
    return sparse_node(
        penalty=settings.penalty,
        grouped=settings.grouped,
        evidence=settings.evidence,
        atomiser=atomiser,
        background=atoms,
    )


def _own_gmm(spaces: Spaces) -> Job:
    design = spaces.background.design
    return own_gmm_node(own_gmm=design.own_gmm, ubm=spaces.ubm, seed=design.seed)


_BACK_ENDS: dict[str, Callable[[Spaces], Job]] = {
    "svm": _svm,
    "plda": _plda,
    "sparse": _sparse,
    "own_gmm": _own_gmm,
    "gmm": lambda spaces: gmm_node(gmm=spaces.background.design.gmm, space=spaces.plain),
    "linear_gmm": lambda spaces: linear_gmm_node(space=spaces.plain),
    "cosine": lambda spaces: cosine_node(space=spaces.final),
}


def _normalise(spaces: Spaces, system: Digest) -> Digest:
    sessions, background = spaces.sessions, spaces.background
    norm, runner = background.design.norm, sessions.runner
    z = t = neighbours = None
    if norm.uses_z:
        tests = open_stored(runner.store, system).represent(sessions, background.z_cohort, "Z cohort")
        cohort, speakers = runner.name("z_cohort", runner.index(tests)), background.speakers(ids_of(tests))
        z = runner.run_here(z_norm_node(inner=system, cohort=cohort, speakers=speakers, top=norm.top_of(len(speakers))))
    if norm.method == "zt":
        system, z = runner.run_here(normalised_node(inner=system, z=z, t=None, neighbours=None)), None
    if norm.uses_t:
        members = background.t_cohort
        models = open_stored(runner.store, system).enrol(sessions, members, "T cohort")
        cohort, top = runner.name("t_cohort", runner.index(models)), norm.top_of(len(members))
        if norm.method == "at":
            statistics = sessions.encoded(spaces.encoding, sessions_of(members))
            vectors = runner.index(adapt_models(runner, "T cohort's means", spaces.plain, members, statistics))
            neighbours, top = runner.run_here(neighbours_node(space=spaces.plain, cohort=vectors, top=top)), None
        t = runner.run_here(t_norm_node(inner=system, cohort=cohort, top=top))
    return runner.run_here(normalised_node(inner=system, z=z, t=t, neighbours=neighbours)) if z or t else system
