"""Taking a stage from someone else's artifact, if it was made for what this branch has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from supervox.errors import SupervoxError, listing
from supervox.pipeline.branches import Branch
from supervox.pipeline.sessions import Encoding
from supervox.pipeline.stored import leaf_of, open_stored
from supervox.pipeline.trained import open_system
from supervox.recipes.design import Design
from supervox.stages.runner import Runner
from supervox.store import kinds
from supervox.store.header import Header
from supervox.store.store import Digest, Store

_ROLES = {"ivectors": "extractor"}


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
        return self.runner.name("ubm", self._take("ubm", ubm, theirs, {}, {}))

    def factors(self, stage: Literal["ivectors", "isv"], ubm: Digest) -> Digest | None:
        if (found := self._find(stage, kinds.FACTORS.name)) is None:
            return None
        header = self.runner.store.header(found)
        if ("relevance" in header.settings) != (stage == "isv"):
            raise SupervoxError(
                f"borrow.{stage} gives {'an i-vector extractor' if stage == 'isv' else 'a subspace for ISV'}"
            )
        theirs = {stage: {"rank": header.arrays["loadings"]["shape"][2]}} | (
            {"supervectors": {"relevance": header.settings["relevance"]}} if stage == "isv" else {}
        )
        return self.runner.name(
            _ROLES.get(stage, stage), self._take(stage, found, theirs, header.parents, {"ubm": ubm})
        )

    def nap(self, encoding: Encoding) -> Digest | None:
        if (nap := self._find("nap", kinds.NAP.name)) is None:
            return None
        header = self.runner.store.header(nap)
        space = self.runner.store.header(header.parents["space"])
        theirs = {"nap": {"rank": header.settings["rank"]}} | _settings_of(space, "relevance")
        return self.runner.name("nap", self._take("nap", nap, theirs, space.parents, encoding._asdict()))

    def backend(self, encoding: Encoding, nap: Digest | None) -> Digest | None:
        kind = kinds.PLDA_SCORER.name if self.design.backend == "plda" else self.design.backend
        if (leaf := self._find("backend", kind)) is None:
            return None
        pieces = open_stored(self.runner.store, leaf).pieces
        compared = not self.design.scores_likelihoods
        theirs = _settings_of(self.runner.store.header(pieces["space"]), "relevance", "unit_length") if compared else {}
        return self._take("backend", leaf, theirs, pieces, encoding._asdict() | {"nap": nap})

    def norm(self, backend: Digest) -> Digest | None:
        if (root := self._find("norm", kinds.NORMALISED.name)) is None:
            return None
        if (theirs := leaf_of(self.runner.store, root)) != backend:
            raise SupervoxError(f"borrow.norm was made for the back end {theirs}, and this recipe has {backend}")
        return self._take("norm", root, {}, {}, {})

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
        return (open_stored(store, root).pieces | {"backend": leaf_of(store, root), "norm": root}).get(
            _ROLES.get(stage, stage)
        )

    def _take(
        self,
        stage: str,
        digest: Digest,
        settings: dict[str, Any],
        theirs: Mapping[str, Digest],
        ours: Mapping[str, Digest | None],
    ) -> Digest:
        """It is copied, so that the system is whole in its own store. Its pieces must be `ours`, role by role."""
        store = self.runner.store
        faults = list(
            _differences(settings, self.design.model_dump(mode="json") | {"nap": {"rank": self.design.nap_rank}})
        )
        for role, own in ours.items():
            both, name = (theirs.get(role), own), role.upper() if len(role) == 3 else role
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


def _settings_of(space: Header, *names: str) -> dict[str, Any]:
    """Those that a space was made with, as a recipe names them."""
    if space.kind is kinds.SPACE:
        return {
            "vectors": "supervectors",
            "supervectors": {name: space.settings["supervectors"][name] for name in names},
        }
    if outside := space.settings.get("outside"):
        return {"vectors": "embeddings", "embeddings": {"name": outside}}
    return {"vectors": "ivectors"}
