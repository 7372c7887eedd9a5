"""A trained system, a gallery and probes in; each probe's candidates, and whether to accept the best, out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import polars as pl

from supervox.arrays import Rows, concatenate, take
from supervox.corpus.lists.protocol import Protocol
from supervox.pipeline.acceptance import Policy, Threshold
from supervox.pipeline.corpus import Corpus
from supervox.pipeline.impostors import Impostors, open_impostors
from supervox.pipeline.score import pool_members, score_members
from supervox.pipeline.trained import Trained
from supervox.recipes.design import Input
from supervox.stages.candidates import measure_genders, rank_candidates
from supervox.stages.features import Features
from supervox.stages.runner import Runner
from supervox.store.parts import Blocks, select


@dataclass(frozen=True, eq=False)
class Decisions:
    protocol: Protocol
    ranking: Rows
    """The variables of `kinds.CANDIDATES`, in the order of the probes."""
    threshold: Threshold


def identify_probes(corpus: Corpus, system: Trained, protocol: Protocol, policy: Policy) -> Decisions:
    if policy.threshold is None:
        threshold = _find_threshold(replace(corpus, runner=corpus.runner.aside("threshold")), system, protocol, policy)
    else:
        threshold = Threshold(policy.threshold)
    most = min(policy.candidates, protocol.enrolment["model"].n_unique())
    return Decisions(protocol, _rank(corpus, system, protocol, most), threshold)


def _find_threshold(corpus: Corpus, system: Trained, protocol: Protocol, policy: Policy) -> Threshold:
    """Probe this very gallery with the background's sessions."""
    impostors = open_impostors(corpus.runner.store, system.impostors, system.recipe, policy.most_speakers)
    enrolled = pl.col("session").is_in(protocol.enrolment["session"].implode())
    table = impostors.sessions.filter(~enrolled)  # another corpus may use the same ids
    policy.require(table["_person"].n_unique())
    sessions = pl.concat([corpus.catalog.sessions.filter(enrolled), table], how="diagonal_relaxed")
    corpus = replace(corpus, catalog=replace(corpus.catalog, sessions=sessions))
    scores = _rank(corpus, system, Protocol(protocol.enrolment, table["session"], None), 1, impostors)["score"]
    return policy.settle(scores, table["_person"].to_numpy())


def measure_gaps(
    runner: Runner, system: Trained, features: Mapping[Input, Features], ids: Sequence[str]
) -> dict[str, float]:
    """Each session's `gender_gap` by the first front end that has it, or 0 for a system without genders."""
    gaps: dict[str, float] = {}
    for frontend, ubms in system.gendered_ubms(runner.store).items():
        if frontend in features and (parts := select(features[frontend].parts, set(ids) - gaps.keys())):
            gaps |= measure_genders(runner, parts, ubms["f"], ubms["m"])
    return dict.fromkeys(ids, 0.0) | gaps


def measure_model_gaps(
    runner: Runner, system: Trained, features: Mapping[Input, Features], models: Mapping[str, Sequence[str]]
) -> dict[str, float]:
    """The mean over each model's sessions."""
    heard = measure_gaps(runner, system, features, sorted({each for ids in models.values() for each in ids}))
    return {model: fmean(heard[each] for each in ids) for model, ids in models.items()}


def _rank(corpus: Corpus, system: Trained, protocol: Protocol, most: int, impostors: Impostors | None = None) -> Rows:
    runner = corpus.runner
    members = score_members(corpus, system.recipe, system.branches, protocol, jointly=True, impostors=impostors)
    tiles = pool_members(corpus, system, protocol, members, impostors) if system.calibration else members[""]
    probes = protocol.tests.to_list()
    gaps = (impostors and impostors.gaps) or measure_gaps(runner, system, (impostors or corpus).features, probes)
    models = measure_model_gaps(runner, system, corpus.features, protocol.models)
    parts = rank_candidates(runner, tiles, {each: gaps[each] for each in probes}, models, most)
    runner.name("candidates", runner.index(parts))
    return take(concatenate(Blocks(runner.store, parts)), np.asarray(protocol.tests.rank("ordinal"), np.intp) - 1)
