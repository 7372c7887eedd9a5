"""Train each branch: its UBM, then its back end, then its normalisation."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from supervox.models.nap import PairWeights
from supervox.pipeline.background import Background
from supervox.pipeline.borrowing import Borrower
from supervox.pipeline.branches import Branch, over_branches
from supervox.pipeline.sessions import Corpus, Sessions
from supervox.pipeline.stored import open_stored
from supervox.stages.cohorts import neighbours_node, normalised_node, t_norm_node, z_norm_node
from supervox.stages.enrolment import sessions_of
from supervox.stages.gmm import gmm_node
from supervox.stages.nap import train_nap
from supervox.stages.own_gmm import own_gmm_node
from supervox.stages.sparse import atomiser_node, enrol_atoms, sparse_node
from supervox.stages.svm import train_svm
from supervox.stages.ubm import train_ubm
from supervox.stages.vectors import adapt_models, make_vectors, space_node
from supervox.store.parts import ids_of, select
from supervox.store.store import Digest
from supervox.systems.space import SupervectorSettings


def train_branches(corpus: Corpus, backgrounds: Mapping[Branch, Background]) -> dict[Branch, Digest]:
    def train(branch: Branch, background: Background) -> Digest:
        design, runner = background.design, corpus.runner.on_branch(branch.label)
        features = corpus.features[design.frontend]
        sessions, borrowed = Sessions(runner, features, "background"), Borrower(runner, design, branch)
        ubm = borrowed.ubm() or train_ubm(
            runner, select(features.parts, background.ubm), features.frames, design.frontend, design.ubm, design.seed
        )
        nap = (borrowed.nap(ubm) or _nap(sessions, background, ubm)) if design.nap_rank else None
        system = borrowed.backend(ubm, nap) or _BACK_ENDS[design.backend](sessions, background, ubm, nap)
        return borrowed.norm(system) or _normalise(sessions, background, system)

    return over_branches(corpus.runner.pool, backgrounds, train)


def _nap(sessions: Sessions, background: Background, ubm: Digest) -> Digest:
    design, statistics = background.design, sessions.statistics(ubm, background.nap["session"].to_list())
    table = pl.DataFrame({"session": ids_of(statistics)}).join(background.nap, on="session", maintain_order="left")
    columns = {column.name.removeprefix("_"): column.to_numpy() for column in table.drop("session")}
    pairs = PairWeights.of(design.nap.pairs, columns, len(table))
    return train_nap(
        sessions.runner, statistics, pairs, ubm, design.supervectors.relevance, design.nap.rank, design.seed
    )


def _space(sessions: Sessions, background: Background, ubm: Digest, nap: Digest | None) -> Digest:
    return sessions.runner.run_here(space_node(supervectors=background.design.supervectors, ubm=ubm, nap=nap))


def _svm(sessions: Sessions, background: Background, ubm: Digest, nap: Digest | None) -> Digest:
    runner, space = sessions.runner, _space(sessions, background, ubm, nap)
    negatives = make_vectors(runner, "negatives", sessions.statistics(ubm, background.negatives), space)
    return train_svm(runner, space, negatives, background.speakers(ids_of(negatives)))


def _gmm(sessions: Sessions, background: Background, ubm: Digest, _nap: Digest | None) -> Digest:
    return sessions.runner.run_here(gmm_node(gmm=background.design.gmm, space=_kl_space(sessions, background, ubm)))


def _sparse(sessions: Sessions, background: Background, ubm: Digest, nap: Digest | None) -> Digest:
    design, runner, atoms = background.design, sessions.runner, None
    settings, space = design.sparse, _space(sessions, background, ubm, nap)
    node = partial(atomiser_node, atoms=settings.atoms, space=space, frame_seconds=design.frontend.shift_ms / 1000)
    atomiser = runner.run_here(node(background=None))
    if background.atoms:
        parts = enrol_atoms(runner, "background atoms", atomiser, background.atoms, sessions.features)
        atoms = runner.name("background_atoms", runner.index(parts))
        if settings.atoms.choice == "distinct":
            atomiser = runner.run_here(node(background=atoms))
    return runner.run_here(
        sparse_node(
            penalty=settings.penalty,
            grouped=settings.grouped,
            evidence=settings.evidence,
            atomiser=atomiser,
            background=atoms,
        )
    )


def _own_gmm(sessions: Sessions, background: Background, ubm: Digest, _nap: Digest | None) -> Digest:
    design = background.design
    return sessions.runner.run_here(own_gmm_node(own_gmm=design.own_gmm, ubm=ubm, seed=design.seed))


def _kl_space(sessions: Sessions, background: Background, ubm: Digest) -> Digest:
    plain = SupervectorSettings(relevance=background.design.supervectors.relevance, unit_length=False)
    return sessions.runner.run_here(space_node(supervectors=plain, ubm=ubm, nap=None))


_BACK_ENDS = {"svm": _svm, "gmm": _gmm, "sparse": _sparse, "own_gmm": _own_gmm}


def _normalise(sessions: Sessions, background: Background, system: Digest) -> Digest:
    norm, runner = background.design.norm, sessions.runner
    z = t = neighbours = None
    if norm.uses_z:
        tests = open_stored(runner.store, system).represent(sessions, background.z_cohort, "Z cohort")
        cohort, speakers = runner.name("z_cohort", runner.index(tests)), background.speakers(ids_of(tests))
        z = runner.run_here(z_norm_node(inner=system, cohort=cohort, speakers=speakers, top=norm.top_of(len(speakers))))
    if norm.method == "zt":
        system, z = runner.run_here(normalised_node(inner=system, z=z, t=None, neighbours=None)), None
    if norm.uses_t:
        stored, members = open_stored(runner.store, system), background.t_cohort
        cohort, top = (
            runner.name("t_cohort", runner.index(stored.enrol(sessions, members, "T cohort"))),
            norm.top_of(len(members)),
        )
        if norm.method == "at":
            space, statistics = (
                _kl_space(sessions, background, stored.ubm),
                sessions.statistics(stored.ubm, sessions_of(members)),
            )
            vectors = runner.index(adapt_models(runner, "T cohort's means", space, members, statistics))
            neighbours, top = runner.run_here(neighbours_node(space=space, cohort=vectors, top=top)), None
        t = runner.run_here(t_norm_node(inner=system, cohort=cohort, top=top))
    return runner.run_here(normalised_node(inner=system, z=z, t=t, neighbours=neighbours)) if z or t else system
