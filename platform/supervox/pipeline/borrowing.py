"""Taking a stage from someone else's artifact, if it was made for what this branch has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from supervox.errors import SupervoxError, listing
from supervox.pipeline.branches import Branch
from supervox.pipeline.stored import leaf_of, open_stored
from supervox.pipeline.trained import open_system
from supervox.recipes.recipe import Design
from supervox.stages.runner import Runner
from supervox.store import kinds
from supervox.store.store import Digest, Store


@dataclass(frozen=True, eq=False)
class Borrower:
    """Each method gives None unless the design borrows that stage. Its sources have been turned into digests."""

    runner: Runner
    design: Design
    branch: Branch

    def ubm(self) -> Digest | None:
        if (ubm := self._find("ubm", kinds.UBM.name)) is None:
            return None
        header = self.runner.store.header(ubm)
        theirs = {"frontend": header.settings["frontend"], "ubm": {"components": header.arrays["weights"]["shape"][0]}}
        return self.runner.name("ubm", self._take("ubm", ubm, theirs, {}))

    def nap(self, ubm: Digest) -> Digest | None:
        if (nap := self._find("nap", kinds.NAP.name)) is None:
            return None
        header = self.runner.store.header(nap)
        theirs = {"nap": {"rank": header.settings["rank"]}, "supervectors": {"relevance": header.settings["relevance"]}}
        return self.runner.name("nap", self._take("nap", nap, theirs, {"UBM": (header.parents["ubm"], ubm)}))

    def backend(self, ubm: Digest, nap: Digest | None) -> Digest | None:
        if (leaf := self._find("backend", self.design.backend)) is None:
            return None
        store = self.runner.store
        pieces = open_stored(store, leaf).pieces
        theirs = store.header(pieces["space"]).settings if self.design.backend in ("svm", "sparse") else {}
        return self._take("backend", leaf, theirs, {"UBM": (pieces["ubm"], ubm), "NAP": (pieces.get("nap"), nap)})

    def norm(self, backend: Digest) -> Digest | None:
        if (root := self._find("norm", kinds.NORMALISED.name)) is None:
            return None
        if (theirs := leaf_of(self.runner.store, root)) != backend:
            raise SupervoxError(f"borrow.norm was made for the back end {theirs}, and this recipe has {backend}")
        return self._take("norm", root, {}, {})

    def _find(self, stage: str, kind: str) -> Digest | None:
        store, gender, given = self.runner.store, self.branch.gender, getattr(self.design.borrow, stage)
        if given is None:
            return None
        if isinstance(given, dict) and gender not in given:
            raise SupervoxError(
                f"borrow.{stage} names nothing for {f'gender {gender}' if gender else 'a pooled branch'}"
            )
        found: Digest | None = Digest(source := given[gender] if isinstance(given, dict) else given)
        if store.header(Digest(source)).kind is kinds.SYSTEM:
            found = self._from_system(store, Digest(source), stage)
        elif gender and not isinstance(given, dict):
            raise SupervoxError(
                f"borrow.{stage} is one artifact, and the recipe has a branch for each gender. Name a whole system, "
                f"set borrow.{stage}.f and borrow.{stage}.m, or set ubm.by_gender=false"
            )
        if (actual := store.header(found).kind.name if found else "nothing") != kind:
            raise SupervoxError(f"borrow.{stage} gives {actual}, where this recipe needs {kind}")
        return found

    def _from_system(self, store: Store, system: Digest, stage: str) -> Digest | None:
        branches = open_system(store, system).branches
        if not (root := branches.get(self.branch) or branches.get(Branch("", "", self.branch.gender))):
            theirs = listing(branch.label or "(pooled)" for branch in branches)
            raise SupervoxError(f"borrow.{stage} has the branches {theirs}, and not {self.branch.label or '(pooled)'}")
        return (open_stored(store, root).pieces | {"backend": leaf_of(store, root), "norm": root}).get(stage)

    def _take(
        self,
        stage: str,
        digest: Digest,
        settings: dict[str, Any],
        parents: Mapping[str, tuple[Digest | None, Digest | None]],
    ) -> Digest:
        """It is copied, so that the system is whole in its own store. `parents` are pairs of theirs and ours."""
        store = self.runner.store
        faults = list(_differences(settings, self.design.model_dump(mode="json")))
        for name, both in parents.items():
            # Publishing renames an artifact, and leaves its arrays.
            if len({each and tuple(store.header(each).files.values()) for each in both}) > 1:
                faults.append(f"the {name} is {both[0] or 'absent'} there and {both[1] or 'absent'} here")
        if faults:
            raise SupervoxError(f"borrow.{stage} does not fit this recipe: {'; '.join(faults)}")
        self.runner.adopt(digest)
        return digest


def _differences(theirs: Mapping[str, Any], ours: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in theirs.items():
        if isinstance(value, dict):
            yield from _differences(value, ours.get(name, {}), f"{prefix}{name}.")
        elif value != ours.get(name):
            yield f"{prefix}{name} is {value} there and {ours.get(name)} here"
