"""A trained system, a gallery and probes in; each probe's candidates, and whether to accept the best, out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from supervox.arrays import Array, Rows, concatenate, take
from supervox.corpus.protocol import Protocol
from supervox.errors import SupervoxError
from supervox.frontend.features import FrontEnd
from supervox.pipeline.impostors import Impostors, open_impostors
from supervox.pipeline.score import pool_members, score_members
from supervox.pipeline.sessions import Corpus
from supervox.pipeline.trained import Trained
from supervox.scoring.open_set import FALSE_ALARMS_NEEDED, speakers_needed, threshold_for
from supervox.stages.candidates import measure_genders, rank_candidates
from supervox.stages.features import Features
from supervox.stages.runner import Runner
from supervox.store.parts import Blocks, select

DEFAULT_RATE = 0.05
MOST_CANDIDATES = 1000

_LEAST_SPEAKERS = 8
_AMPLE = 10  # times the speakers that a rate needs; more would only cost time


@dataclass(frozen=True)
class Policy:
    """How probes are accepted: above a given threshold, or above one that gives a rate of false alarms."""

    false_alarm_rate: float | None = None
    threshold: float | None = None
    candidates: int = 10

    def __post_init__(self) -> None:
        if self.threshold is not None and (self.false_alarm_rate is not None or not math.isfinite(self.threshold)):
            raise SupervoxError("Give a finite --threshold or a --false-alarm-rate, but not both")
        if self.false_alarm_rate is not None and not 1e-9 < self.false_alarm_rate < 1:
            raise SupervoxError("--false-alarm-rate is a fraction between 0 and 1, such as 0.05 for 5%")
        if not 1 <= self.candidates <= MOST_CANDIDATES:
            raise SupervoxError(f"--candidates must be from 1 to {MOST_CANDIDATES:,}")

    @property
    def rate(self) -> float:
        return self.false_alarm_rate or DEFAULT_RATE

    @property
    def most_speakers(self) -> int:
        return _AMPLE * speakers_needed(self.rate)

    def settle(self, scores: Array, persons: Array) -> "Threshold":
        """From the impostors' scores."""
        if (speakers := len(np.unique(persons))) < speakers_needed(self.rate):
            # Of these speakers and one stranger, each is as likely to score highest.
            return Threshold(float(scores.max()), 1 / (speakers + 1), speakers)
        return Threshold(threshold_for(self.rate, scores, persons), self.rate, speakers, True)

    def require(self, speakers: int) -> None:
        """Refuse what so many background speakers cannot estimate."""
        needed = speakers_needed(self.false_alarm_rate) if self.false_alarm_rate else _LEAST_SPEAKERS
        if self.threshold is not None or speakers >= needed:
            return
        lowest = math.ceil(1000 * FALSE_ALARMS_NEEDED / max(speakers, 1)) / 1000
        wanted = f"A false-alarm rate of {self.false_alarm_rate:g}" if self.false_alarm_rate else "A threshold"
        raise SupervoxError(
            f"{wanted} needs {needed:,} background speakers to estimate it, and there are {speakers:,} "
            f"(impostors.max_size limits them). Add speakers, {f'ask for {lowest:g} or more, ' * (lowest < 1)}"
            "or give a --threshold"
        )


@dataclass(frozen=True)
class Threshold:
    value: float
    """A probe is accepted if its score is higher."""
    false_alarm_rate: float | None = None
    """What background speakers lead one to expect; None if the threshold was given."""
    speakers: int = 0
    """How many of them set it."""
    estimated: bool = False
    """False if they were too few for the default rate, so that it lies above them all."""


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
    runner: Runner, system: Trained, features: Mapping[FrontEnd, Features], ids: Sequence[str]
) -> dict[str, float]:
    """Each session's `gender_gap` by the first front end that has it, or 0 for a system without genders."""
    gaps: dict[str, float] = {}
    for frontend, ubms in system.gendered_ubms(runner.store).items():
        if frontend in features and (parts := select(features[frontend].parts, set(ids) - gaps.keys())):
            gaps |= measure_genders(runner, parts, ubms["f"], ubms["m"])
    return dict.fromkeys(ids, 0.0) | gaps


def _rank(corpus: Corpus, system: Trained, protocol: Protocol, most: int, impostors: Impostors | None = None) -> Rows:
    runner = corpus.runner
    members = score_members(corpus, system.recipe, system.branches, protocol, jointly=True, impostors=impostors)
    tiles = pool_members(corpus, system, protocol, members, impostors) if system.calibration else members[""]
    probes, enrolled = protocol.tests.to_list(), protocol.enrolment.select("model", "session").sort("session")
    gaps = (impostors and impostors.gaps) or measure_gaps(runner, system, (impostors or corpus).features, probes)
    heard = measure_gaps(runner, system, corpus.features, enrolled["session"].to_list())
    models = enrolled.group_by("model").agg(pl.col("session").replace_strict(heard).mean())
    parts = rank_candidates(runner, tiles, {each: gaps[each] for each in probes}, dict(models.iter_rows()), most)
    runner.name("candidates", runner.index(parts))
    return take(concatenate(Blocks(runner.store, parts)), np.asarray(protocol.tests.rank("ordinal"), np.intp) - 1)
