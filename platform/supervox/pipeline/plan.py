"""`run`, `train` and `score`: everything is checked, then features are extracted, then the rest."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from supervox.cluster.pool import Pool
from supervox.corpus.catalog import Catalog
from supervox.corpus.lists.leaks import Audit, LeakPolicy, audio_leaks, label_leaks, revealed, with_audio
from supervox.corpus.lists.protocol import Lists, Protocol
from supervox.corpus.selection import require_columns
from supervox.errors import SupervoxError, listing
from supervox.pipeline.acceptance import Policy
from supervox.pipeline.branches import Branch, route_trials
from supervox.pipeline.calibration import plan_folds, require_value_pairs, train_calibration
from supervox.pipeline.corpus import BadSessionsError, Corpus, Identified, Needs, identify_sessions, prepare_corpus
from supervox.pipeline.division import divide_background
from supervox.pipeline.identify import Decisions, identify_probes
from supervox.pipeline.impostors import draw_impostors, save_impostors
from supervox.pipeline.score import Scores, score_protocol
from supervox.pipeline.train import train_branches
from supervox.pipeline.trained import Trained, save_system
from supervox.recipes.recipe import Recipe
from supervox.stages.costs import Sizes, part_sizes
from supervox.stages.progress import Progress
from supervox.stages.runner import Runner
from supervox.store.lease import Lease
from supervox.store.store import Store


@dataclass(frozen=True)
class Workplace:
    store: Store
    pool: Pool
    progress: Progress
    skip_bad: bool


@dataclass(frozen=True, eq=False)
class Outcome:
    corpus: Corpus
    system: Trained
    audit: Audit
    scores: Scores | None = None
    skipped_trials: pl.DataFrame = field(default_factory=pl.DataFrame)
    decisions: Decisions | None = None


class Plan:
    """A command whose input has been checked. Give a recipe to train it, or a trained system.

    With a `policy`, the tests are probes to identify.
    """

    def __init__(
        self,
        source: Recipe | Trained,
        catalog: Catalog,
        lists: Lists,
        *,
        scoring: bool,
        leaks: LeakPolicy = "refuse",
        policy: Policy | None = None,
    ) -> None:
        self._source, self._catalog, self._lists, self._policy = source, catalog, lists, policy
        self._recipe = source.recipe if isinstance(source, Trained) else source
        self._audit = Audit(leaks)
        self._background = catalog.sessions.clear() if isinstance(source, Trained) else lists.background()
        self._protocol = lists.protocol(self._trained_on) if scoring else None
        for protocol, trained_on in self._judged():
            self._background = self._audit.settle(label_leaks(catalog, protocol, trained_on), self._background)
        if not scoring:  # or `score` would find leaks that it is too late to drop
            found = label_leaks(catalog, lists.evaluated(), self._background)
            self._background = self._audit.settle(found, self._background)
        self._arrange()

    def _arrange(self) -> None:
        """Work out what the background and the trials need."""
        source, catalog = self._source, self._catalog
        self._needs = Needs()
        branches: Collection[Branch]
        if isinstance(source, Trained):
            branches = source.branches
            require_columns(catalog.sessions, self._recipe.calibration.side.columns, "The system's calibration")
        else:
            branches = self._plan_training()
        self._branches = list(branches)
        if self._protocol is not None:
            self._plan_scoring(self._protocol, branches)
        if not isinstance(source, Trained):
            require_value_pairs(catalog, source, self._folds, self._protocol)

    def carry_out(self, place: Workplace) -> Outcome:
        with Lease(place.store) as lease:
            return self.follow(Runner(place.store, place.pool, lease, place.progress), skip_bad=place.skip_bad)

    def follow(self, runner: Runner, *, skip_bad: bool) -> Outcome:
        self._expect(runner, Identified([], {}, {}, {}))
        identified = self._identify(runner)
        self._expect(runner, identified)
        corpus = prepare_corpus(runner, self._catalog, self._recipe, self._needs, identified)
        any_sound = any(each.parts for each in corpus.features.values())
        if not corpus.bad.is_empty() and not (skip_bad and any_sound):
            raise BadSessionsError(corpus.bad)
        if isinstance(system := self._source, Recipe):
            system = self._train(corpus, identified.audio)
            corpus = replace(corpus, runner=(runner := runner.without_lenders()))
        for name, digest in (system.pieces | {"system": system.digest}).items():
            runner.name(name, runner.lease.hold(digest))
        if self._protocol is None:
            return Outcome(corpus, system, self._audit)
        remaining, lost = self._protocol.without(corpus.bad["session"])
        if not remaining.has_trials:
            raise SupervoxError(f"No trial is left without these sessions: {listing(corpus.bad['session'])}")
        if self._policy is None:
            return Outcome(corpus, system, self._audit, score_protocol(corpus, system, remaining), lost)
        decisions = identify_probes(corpus, system, remaining, self._policy)
        return Outcome(corpus, system, self._audit, None, lost, decisions)

    def _expect(self, runner: Runner, identified: Identified) -> None:
        """Say what the workers must have room for: at first from the catalog, and then from the files too."""
        trained_on, sessions = self._trained_on, max(map(len, self._needs.sessions.values()))
        width = max((each.vectors.shape[1] for each in identified.embeddings.values()), default=0)
        counts = dict(trained_on.group_by("gender").len().iter_rows()) if "gender" in trained_on.columns else {}
        parts = part_sizes(identified.sources, 60 * self._recipe.part_minutes)
        runner.expect(
            {
                branch.label: Sizes(
                    self._recipe.design(branch.member, branch.route),
                    counts.get(branch.gender, len(trained_on)),
                    sessions,
                    *parts,
                    width,
                )
                for branch in self._branches
            }
        )

    @property
    def _trained_on(self) -> pl.DataFrame:
        if isinstance(self._source, Trained):
            return revealed(self._source.sessions, self._catalog)
        ids = [self._background["session"], *([named.sessions] if (named := self._lists.calibration) else [])]
        return self._catalog.sessions.filter(pl.col("session").is_in(pl.concat(ids).implode()))

    def _judged(self) -> Iterator[tuple[Protocol, pl.DataFrame]]:
        """Each set of trials, with the sessions that must not leak into it."""
        if self._lists.calibration is not None:
            yield self._lists.calibration, self._background
        if self._protocol is not None:
            yield self._protocol, self._trained_on

    def _identify(self, runner: Runner) -> Identified:
        """Digests show leaks that labels do not, and a background that loses speakers is divided anew."""
        while True:
            identified = identify_sessions(runner, self._catalog, self._recipe, self._needs)
            audio, before = identified.audio, len(self._background)
            for protocol, trained_on in self._judged():
                known = trained_on if isinstance(self._source, Trained) else with_audio(trained_on, audio)
                self._background = self._audit.settle(audio_leaks(audio, protocol, known), self._background)
            if len(self._background) == before:
                return identified
            self._arrange()

    def _plan_training(self) -> Collection[Branch]:
        backgrounds = divide_background(self._recipe, self._background)
        for background in backgrounds.values():
            design = background.design
            self._needs.sessions[design.input] |= background.candidates
            for variant in design.variants:
                self._needs.copies[design.frontend][variant] |= background.copied
        self._impostors = impostors = draw_impostors(self._recipe, self._background)
        for source in self._recipe.inputs:
            self._needs.sessions[source].update(impostors["session"])
        if self._policy is not None:
            self._policy.require(impostors["_person"].n_unique())
        self._needs.roles.update(dict.fromkeys(self._background["session"], "background"))
        if (named := self._lists.calibration) is not None:
            self._needs.roles.update(dict.fromkeys(named.sessions, "calibration"))
        self._folds = plan_folds(self._catalog, self._recipe, self._background, named)
        for fold in self._folds:
            self._plan_scoring(fold.protocol, backgrounds)
        return backgrounds

    def _plan_scoring(self, protocol: Protocol, branches: Collection[Branch]) -> None:
        recipe = self._recipe
        for branch, share in route_trials(self._catalog, recipe, protocol, branches).items():
            self._needs.sessions[recipe.design(branch.member, branch.route).input].update(share.sessions)
        if recipe.calibrated and recipe.calibration.side.duration:
            self._needs.sessions[recipe.frontend].update(protocol.sessions)

    def _train(self, corpus: Corpus, audio: pl.DataFrame) -> Trained:
        runner, recipe = corpus.runner, self._recipe
        sound, before = ~pl.col("session").is_in(corpus.bad["session"].implode()), set(runner.named)
        background = self._background.filter(sound)
        branches = train_branches(corpus, backgrounds := divide_background(recipe, background, corpus.features))
        impostors = save_impostors(corpus, recipe, self._impostors.filter(sound), backgrounds)
        calibration = train_calibration(corpus, recipe, background, branches, self._folds) if self._folds else None
        pieces = {name: digest for name, digest in runner.named.items() if name not in before}
        trained_on = with_audio(self._trained_on.filter(sound), audio)
        return save_system(runner, recipe, branches, calibration, impostors, trained_on, pieces)
