"""A trained system as it is stored: its recipe, its tree, its impostors and the sessions that trained it."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from supervox.engine import Engine, Output, op
from supervox.errors import SupervoxError
from supervox.recipes import Recipe
from supervox.store import Digest, Store, kinds
from supervox.system.by_gender import GenderDetector, gendered_branches
from supervox.system.impostors import Impostors
from supervox.system.normalised import load_scorer
from supervox.system.table import Branch, Corpus, Table, Trials
from supervox.system.thresholds import Policy, Threshold
from supervox.system.tree import build_tree


class TrainedSystem:
    def __init__(self, store: Store, digest: Digest) -> None:
        header = store.header(digest)
        if header.kind is not kinds.SYSTEM:
            raise SupervoxError(f"{header.location} holds {header.kind.name}, not a trained system")
        self.store = store
        self.digest = digest
        self.origin: str = header.summary.get("origin", digest)
        """The digest of the system as it was trained, which publishing keeps."""
        self.recipe = Recipe.parse(header.settings["recipe"], f"The system {self.origin[:12]}")
        self.roots = {Branch(*role.split("/")): root for role, root in header.parents.items() if "/" in role}
        self.calibration = header.parents.get("calibration")
        self.impostors = header.parents.get("impostors")
        self.pieces = {name: Digest(text) for name, text in header.summary["pieces"].items()}
        self.tree = build_tree(self.recipe, self.roots, self.calibration)
        self._represented: dict[object, Impostors] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return TrainedSystem, (self.store, self.digest)

    @cached_property
    def sessions(self) -> pl.DataFrame:
        """The `session`, `speaker` and `audio` of all that trained it."""
        table = pl.DataFrame({name: values.tolist() for name, values in self.store.read(self.digest).items()})
        return table.with_columns(pl.col("speaker", "audio").replace("", None))

    @cached_property
    def gender_detectors(self) -> list[GenderDetector]:
        """One for each member and route that has a UBM for both genders. The first one judges every session."""
        detectors = []
        for female in gendered_branches(self.roots):
            roots = self.roots[female], self.roots[female._replace(gender="m")]
            ubms = (load_scorer(self.store, root).back_end.pieces["ubm"] for root in roots)
            detectors.append(GenderDetector(self.recipe.design(female.member, female.route).input, *ubms))
        return detectors

    def with_gender_llrs(self, on: Engine, corpus: Corpus, table: Table) -> Table:
        """Measure how female or male each row sounds, if the system can and that is not known already."""
        if table.gender_llrs is not None or not self.gender_detectors:
            return table
        return self.gender_detectors[0].measure(on, corpus, table)

    def with_genders(self, models: Table) -> Table:
        """Give a gender to models that have none: the one that they sound of, or else the only possible one."""
        trained = {branch.gender for branch in self.roots} - {""}
        if self.gender_detectors:
            guesses = ["m" if llr < 0 else "f" for llr in models.gender_llr_of.values()]
        elif len(trained) == 1 and "gender" not in self.recipe.conditions:
            guesses = [*trained] * len(models.ids)
        else:
            return models
        genders = [
            given if any(given) else [guess] for given, guess in zip(models.columns["gender"], guesses, strict=True)
        ]
        return replace(models, columns={**models.columns, "gender": genders})

    def probes(self, on: Engine, corpus: Corpus, gallery: Table, tests: Table) -> Table:
        """Prepare tests to be ranked against a gallery."""
        routed = self.tree.route(Trials(gallery, tests)).tests
        return self.with_gender_llrs(on, corpus, self.tree.represent(on, corpus, routed))

    def threshold(self, on: Engine, gallery: Table, policy: Policy) -> Threshold:
        """Return the policy's own threshold, or else probe this very gallery with the impostors."""
        if policy.threshold is not None:
            return Threshold(policy.threshold)
        on = on.aside("threshold")
        key = policy.max_speakers, frozenset(gallery.places)
        if key not in self._represented:  # they are kept for the next gallery that takes the same branches
            stored = Impostors.open(on.store, self.impostors, self.recipe, policy.max_speakers)
            self._represented = {key: replace(stored, tests=self.probes(on, stored.corpus, gallery, stored.tests))}
        impostors = self._represented[key]
        policy.require(len(set(impostors.persons)))
        self.tree.check(Trials(gallery, impostors.tests))
        return policy.settle(self.tree.rank(on, gallery, impostors.tests, 1).detection_scores, impostors.persons)


@op(kinds.SYSTEM)
def system_node(
    _store: Store,
    /,
    *,
    recipe: Recipe,
    sessions: list[str],
    speakers: list[str],
    audio: list[str],
    pieces: dict[str, Digest],
    calibration: Digest | None,
    impostors: Digest | None,
    **_branches: Digest,
) -> Output:
    return Output({"session": sessions, "speaker": speakers, "audio": audio}, {"pieces": pieces})
