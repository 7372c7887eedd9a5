"""Taking a stage from someone else's artifact, if it was made for what this branch has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from supervox.engine import Engine
from supervox.errors import SupervoxError, listing
from supervox.extractors import Encoding, load_extractor
from supervox.recipes import Design
from supervox.store import Digest, Kind, kinds
from supervox.system import Branch, TrainedSystem, load_scorer


@dataclass(frozen=True, eq=False)
class Borrower:
    """Each stage's method gives None unless the design borrows it. The design names its lenders by digest."""

    on: Engine
    design: Design
    branch: Branch

    def ubm(self) -> Digest | None:
        if (ubm := self._find("ubm", kinds.UBM)) is None:
            return None
        header = self.on.store.header(ubm)
        settings = {
            "frontend": header.settings["frontend"],
            "ubm": {"components": header.arrays["weights"]["shape"][0]},
        }
        return self._take("ubm", ubm, settings, {}, {})

    def factors(self, stage: str, ubm: Digest | None) -> Digest | None:
        if (factors := self._find(stage, kinds.FACTORS)) is None:
            return None
        header = self.on.store.header(factors)
        settings = {stage: {"rank": header.arrays["loadings"]["shape"][2]}}
        relevance = header.settings.get("relevance")  # only ISV's subspace has one
        if (relevance is None) == (stage == "isv"):
            found = "an i-vector extractor" if relevance is None else "a subspace for ISV"
            raise SupervoxError(f"borrow.{stage} gives {found}")
        if relevance is not None:
            settings["supervectors"] = {"relevance": relevance}
        return self._take(stage, factors, settings, header.parents, {"ubm": ubm})

    def nap(self, encoding: Encoding) -> Digest | None:
        if (nap := self._find("nap", kinds.NAP)) is None:
            return None
        header = self.on.store.header(nap)
        space = header.parents["space"]
        settings = {"nap": {"rank": header.settings["rank"]}} | self._settings_of(space, "relevance")
        return self._take("nap", nap, settings, self.on.store.header(space).parents, encoding._asdict())

    def back_end(self, encoding: Encoding, nap: Digest | None) -> Digest | None:
        if (digest := self._find("backend", self.design.back_end.kind)) is None:
            return None
        theirs = load_scorer(self.on.store, digest).back_end
        of_points = theirs.compares == "points"
        settings = self._settings_of(theirs.pieces["space"], "relevance", "unit_length") if of_points else {}
        return self._take("backend", digest, settings, theirs.pieces, encoding._asdict() | {"nap": nap})

    def norm(self, back_end: Digest) -> Digest | None:
        if (root := self._find("norm", kinds.NORMALISED)) is None:
            return None
        theirs = load_scorer(self.on.store, root).back_end.digest
        if theirs != back_end:
            raise SupervoxError(f"borrow.norm was made for the back end {theirs}, and this recipe has {back_end}")
        return self._take("norm", root, {}, {}, {})

    def lending_systems(self) -> list[tuple[TrainedSystem, Branch]]:
        """Return the whole systems that lend the back end or its normalisation, each with its branch."""
        lenders = dict.fromkeys(filter(None, map(self._lender, ("backend", "norm"))))
        roots = (digest for digest in lenders if self.on.store.header(digest).kind is kinds.SYSTEM)
        systems = (TrainedSystem(self.on.store, root) for root in roots)
        return [(system, self._branch_of(system, "backend")) for system in systems]

    def _lender(self, stage: str) -> Digest | None:
        given, gender = getattr(self.design.borrow, stage), self.branch.gender
        if not isinstance(given, dict):
            return None if given is None else Digest(given)
        if gender not in given:
            raise SupervoxError(
                f"borrow.{stage} names nothing for {f'gender {gender}' if gender else 'a pooled branch'}"
            )
        return Digest(given[gender])

    def _find(self, stage: str, kind: Kind) -> Digest | None:
        store = self.on.store
        if (found := self._lender(stage)) is None:
            return None
        if store.header(found).kind is kinds.SYSTEM:
            found = self._piece_of(TrainedSystem(store, found), stage)
        elif self.branch.gender and isinstance(getattr(self.design.borrow, stage), str):
            raise SupervoxError(
                f"borrow.{stage} is one artifact, and the recipe has a branch for each gender. Name a whole system, "
                f"set borrow.{stage}.f and borrow.{stage}.m, or set ubm.by_gender=false"
            )
        actual = store.header(found).kind.name if found else "nothing"
        if actual != kind.name:
            raise SupervoxError(f"borrow.{stage} gives {actual}, where this recipe needs {kind.name}")
        return found

    def _branch_of(self, system: TrainedSystem, stage: str) -> Branch:
        for branch in (self.branch, Branch("", "", self.branch.gender)):
            if branch in system.roots:
                return branch
        theirs = listing(branch.label or "(pooled)" for branch in system.roots)
        raise SupervoxError(f"borrow.{stage} has the branches {theirs}, and not {self.branch.label or '(pooled)'}")

    def _piece_of(self, system: TrainedSystem, stage: str) -> Digest | None:
        root = system.roots[self._branch_of(system, stage)]
        back_end = load_scorer(system.store, root).back_end
        stages = {"ivectors": back_end.pieces.get("extractor"), "backend": back_end.digest, "norm": root}
        return stages.get(stage, back_end.pieces.get(stage))

    def _settings_of(self, space: Digest, *names: str) -> dict[str, Any]:
        """Return the settings that a space was made with, as a recipe names them."""
        header = self.on.store.header(space)
        settings = {"vectors": load_extractor(self.on.store, Encoding.among(header.parents)).name}
        if header.kind is kinds.SPACE:
            return settings | {"supervectors": {name: header.settings["supervectors"][name] for name in names}}
        outside = header.settings.get("outside")
        return settings | ({"embeddings": {"name": outside}} if outside else {})

    def _take(
        self,
        stage: str,
        digest: Digest,
        settings: dict[str, Any],
        theirs: Mapping[str, Digest],
        ours: Mapping[str, Digest | None],
    ) -> Digest:
        """Copy an artifact, so that the system is whole in its own store. Its pieces must be `ours`, role by role."""
        own_settings = self.design.model_dump(mode="json") | {"nap": {"rank": self.design.nap_rank}}
        faults = list(_differences(settings, own_settings))
        for role, own in ours.items():
            lent = theirs.get(role)
            if (own is None or self.on.can_read(own)) and self._content(lent) != self._content(own):
                name = role if role == "extractor" else role.upper()
                faults.append(f"the {name} is {lent or 'absent'} there and {own or 'absent'} here")
        if faults:
            raise SupervoxError(f"borrow.{stage} does not fit this recipe: {'; '.join(faults)}")
        self.on.adopt(digest)
        return digest

    def _content(self, digest: Digest | None) -> object:
        """Publishing renames an artifact, and leaves its arrays. One without arrays is only its settings."""
        header = digest and self.on.store.header(digest)
        return header and (list(header.files.values()) or header.settings)


def _differences(theirs: Mapping[str, Any], ours: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in theirs.items():
        if isinstance(value, dict):
            yield from _differences(value, ours.get(name, {}), f"{prefix}{name}.")
        elif value != ours.get(name):
            yield f"{prefix}{name} is {value} there and {ours.get(name)} here"
