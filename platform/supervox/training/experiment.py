"""`run`, `train`, `score` and `identify`: all is checked, then features are extracted, and then the rest is done."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import compress

import numpy as np
import polars as pl

from supervox.arrays import Array
from supervox.corpus import (
    Audit,
    Catalog,
    LeakPolicy,
    Lists,
    Protocol,
    audio_leaks,
    label_leaks,
    unhash_speakers,
    with_audio,
)
from supervox.engine import Engine, Sizes, Tile, listed_scores
from supervox.engine.dry_run import DryRunEngine, StagePlan
from supervox.errors import SupervoxError, listing
from supervox.extractors import Features
from supervox.extractors.cepstra import AudioSession
from supervox.recipes import Input, Recipe
from supervox.storage import overlapped
from supervox.store import Digest, MemoryStore, Piece, Store
from supervox.system import Corpus, Node, Policy, Ranking, Table, Threshold, TrainedSystem, Trials
from supervox.system.by_gender import gendered_branches
from supervox.training.corpus import BadSessionsError, Identified, Needs, identify_sessions, prepare_features
from supervox.training.system_plan import SystemPlan


@dataclass(frozen=True, eq=False)
class Scores:
    index: Digest
    tiles: Sequence[Tile]
    protocol: Protocol
    listed: Array | None
    """A score for each row of the trial list, or None when every model met every test."""


@dataclass(frozen=True, eq=False)
class Decisions:
    protocol: Protocol
    ranking: Ranking
    """It is in the order of the protocol's tests."""
    threshold: Threshold


@dataclass(frozen=True, eq=False)
class Outcome:
    engine: Engine
    catalog: Catalog
    system: TrainedSystem
    audit: Audit
    bad: pl.DataFrame  # session, path, reason
    skipped_trials: pl.DataFrame = field(default_factory=pl.DataFrame)
    scores: Scores | None = None
    decisions: Decisions | None = None


class Experiment:
    """A command whose input has been checked. Give it a recipe to train, or a trained system.

    With a `policy`, the tests are probes to identify.
    """

    def __init__(
        self,
        source: Recipe | TrainedSystem,
        catalog: Catalog,
        lists: Lists,
        *,
        scoring: bool,
        leaks: LeakPolicy = "refuse",
        policy: Policy | None = None,
    ) -> None:
        self._source = source
        self._catalog = catalog
        self._lists = lists
        self._policy = policy
        self._recipe = source.recipe if isinstance(source, TrainedSystem) else source
        self._audit = Audit(leaks)
        self._background = catalog.sessions.clear() if isinstance(source, TrainedSystem) else lists.background()
        self._protocol = lists.protocol(self._trained_on) if scoring else None
        for protocol, trained_on in self._judged():
            self._background = self._audit.settle(label_leaks(catalog, protocol, trained_on), self._background)
        if not scoring:  # or `score` would find leaks that it is too late to drop
            found = label_leaks(catalog, lists.evaluated(), self._background)
            self._background = self._audit.settle(found, self._background)
        self._arrange()

    def run(self, on: Engine, *, skip_bad: bool) -> Outcome:
        largest_task = cache(partial(self._largest_task, on.store))
        on.expect(self._sizes(Identified(), {}), largest_task)
        identified = self._identify_sessions(on)
        on.expect(self._sizes(identified, {}), largest_task)
        features, bad = prepare_features(on, self._recipe, self._needs, identified)
        if not bad.is_empty() and not (skip_bad and any(found.parts for found in features.values())):
            raise BadSessionsError(bad)
        on.expect(self._sizes(identified, features), largest_task)

        if isinstance(self._source, TrainedSystem):
            system = self._source
            # A piece that scoring does not need may have been left out of a copy, or collected.
            present = overlapped(on.store.holds, list(system.pieces.values()))
            for name in compress(system.pieces, present):
                on.name(name, system.pieces[name])
        else:
            digest = self._plan.train(on, features, bad["session"], with_audio(self._trained_on, identified.audio))
            on = on.without_lenders()
            system = TrainedSystem(on.store, digest)
        on.name("system", system.digest)
        outcome = Outcome(on, self._catalog, system, self._audit, bad)
        if self._protocol is None:
            return outcome

        protocol, skipped = self._protocol.without(bad["session"])
        if not protocol.has_trials:
            raise SupervoxError(f"No trial is left without these sessions: {listing(bad['session'])}")
        trials = self._trials if bad.is_empty() else Trials.of(protocol, self._catalog.sessions, self._recipe)
        if self._policy is None:
            scores = _score(on, system, Corpus(features), trials, protocol)
            return replace(outcome, skipped_trials=skipped, scores=scores)
        decisions = _identify(on, system, Corpus(features), trials, protocol, self._policy)
        return replace(outcome, skipped_trials=skipped, decisions=decisions)

    def dry_run(self, store: Store, *, skip_bad: bool) -> dict[str, StagePlan]:
        """Return what `run` would compute in each stage."""
        on = DryRunEngine(store=MemoryStore.before(store))
        twin = copy(self)
        twin._audit = copy(self._audit)
        twin._policy = None  # ranking reads scores, and needs no more room than they do
        twin.run(on, skip_bad=skip_bad)
        return on.stages

    def _largest_task(self, store: Store) -> tuple[int, str] | None:
        with suppress(SupervoxError):  # the run itself will meet any fault, and name it
            stages = self.dry_run(store, skip_bad=True)
            return max((max(stage.memory, 1), title) for title, stage in stages.items())
        return None

    def _arrange(self) -> None:
        """Check the recipe against the background and the trials, and work out what they need."""
        self._needs = Needs()
        if isinstance(self._source, TrainedSystem):
            self._tree = self._source.tree
        else:
            self._plan = SystemPlan(self._catalog, self._recipe, self._background, self._lists.calibration, self._needs)
            self._plan.require(self._protocol, self._policy)
            self._tree = self._plan.tree
        if self._protocol is None:
            return
        self._trials = Trials.of(self._protocol, self._catalog.sessions, self._recipe)
        routed = self._tree.route(self._trials)
        self._needs.add(self._tree, routed.models, routed.tests)
        if self._policy is not None:
            # Impostors may take routes that no probe does, and one front end tells every session's gender.
            self._needs.add(self._tree, _gallery(self._tree, self._trials, self._policy))
            for female in gendered_branches(self._tree.branches)[:1]:
                source = self._recipe.design(female.member, female.route).input
                self._needs.sessions[source].update(self._protocol.sessions)

    @property
    def _trained_on(self) -> pl.DataFrame:
        if isinstance(self._source, TrainedSystem):
            return unhash_speakers(self._source.sessions, self._catalog)
        calibrating = [self._lists.calibration.sessions] if self._lists.calibration else []
        ids = pl.concat([self._background["session"], *calibrating])
        return self._catalog.sessions.filter(pl.col("session").is_in(ids.implode()))

    def _judged(self) -> Iterator[tuple[Protocol, pl.DataFrame]]:
        """Yield each set of trials, with the sessions that must not leak into it."""
        if self._lists.calibration is not None:
            yield self._lists.calibration, self._background
        if self._protocol is not None:
            yield self._protocol, self._trained_on

    def _identify_sessions(self, on: Engine) -> Identified:
        """Digests show leaks that labels do not, and a background that loses speakers is divided anew."""
        while True:
            identified = identify_sessions(on, self._catalog, self._recipe, self._needs)
            audio, before = identified.audio, len(self._background)
            for protocol, trained_on in self._judged():
                known = trained_on if isinstance(self._source, TrainedSystem) else with_audio(trained_on, audio)
                self._background = self._audit.settle(audio_leaks(audio, protocol, known), self._background)
            if len(self._background) == before:
                return identified
            self._arrange()

    def _sizes(self, identified: Identified, features: Mapping[Input, Features]) -> dict[str, Sizes]:
        """Return each branch's sizes, which the catalog, the files and the features give ever more exactly."""
        trained_on = self._trained_on
        of_gender = Counter(trained_on["gender"] if "gender" in trained_on.columns else ())
        part_rows, part_seconds, longest_file_bytes = _part_sizes(identified.sessions, 60 * self._recipe.part_minutes)
        sizes = {}
        for branch in self._tree.branches:
            design = self._recipe.design(branch.member, branch.route)
            sizes[branch.label] = Sizes(
                design=design,
                background=of_gender.get(branch.gender, len(trained_on)),
                sessions=max(map(len, self._needs.sessions.values())),
                part_rows=part_rows,
                part_seconds=part_seconds,
                longest_file_bytes=longest_file_bytes,
                outside_width=max((found.vectors.shape[1] for found in identified.embeddings.values()), default=0),
                session_frames=features[design.input].frames if design.input in features else {},
            )
        return sizes


def _score(on: Engine, system: TrainedSystem, corpus: Corpus, trials: Trials, protocol: Protocol) -> Scores:
    tiles = system.tree.score(on, system.tree.prepare(on, corpus, trials))
    index = on.name("scores", on.index(tuple(Piece(tile.scores, ()) for tile in tiles)))
    listed = None if protocol.trials is None else listed_scores(on, tiles, len(protocol.trials))
    return Scores(index, tiles, protocol, listed)


def _identify(
    on: Engine, system: TrainedSystem, corpus: Corpus, trials: Trials, protocol: Protocol, policy: Policy
) -> Decisions:
    gallery = _gallery(system.tree, trials, policy)
    probes = system.probes(on, corpus, gallery, trials.tests)
    gallery = system.with_gender_llrs(on, corpus, system.tree.enroll(on, corpus, gallery))
    threshold = system.threshold(on, gallery, policy)
    ranking = system.tree.rank(on, gallery, probes, policy.candidates)
    rows = np.array([probes.row_of[probe] for probe in protocol.tests])
    return Decisions(protocol, Ranking(*(values[rows] for values in ranking)), threshold)


def _gallery(tree: Node, trials: Trials, policy: Policy) -> Table:
    """Route a gallery's models. Where impostors will probe them, they take every route that they can."""
    return tree.route_models(trials.models) if policy.threshold is None else tree.route(trials).models


def _part_sizes(sessions: Sequence[AudioSession], usual_seconds: float) -> tuple[int, float, int]:
    """Bound a part's sessions and seconds, and a decoded file's bytes. A file's sessions stay in one part."""
    seconds = Counter[str]()
    for session in sessions:
        seconds[session.file.digest] += math.ceil(session.seconds) + 1
    typical_seconds = max(seconds.total() / max(len(sessions), 1), 1)
    usual_rows = min(len(sessions), math.ceil(2 * usual_seconds / typical_seconds))
    rows = max(usual_rows, *Counter(session.file.digest for session in sessions).values(), 1)
    longest = max(2 * usual_seconds, *seconds.values(), 0)
    # Decoded, a sample takes 4 bytes for the 1 of mu-law; compressed files are judged by their sessions, at 16 kHz.
    decoded = max((max(4 * session.file.size, round(64_000 * session.seconds)) for session in sessions), default=0)
    return rows, min(longest, seconds.total()), decoded
