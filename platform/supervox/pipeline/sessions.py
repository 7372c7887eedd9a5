"""What a branch derives from its sessions' features, each part once."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from supervox.stages.factors import refine_statistics
from supervox.stages.features import Features
from supervox.stages.gmm import add_top_components
from supervox.stages.runner import Runner
from supervox.stages.statistics import collect_statistics
from supervox.store.parts import Parts, Piece, ids_of, select
from supervox.store.store import Digest


class Encoding(NamedTuple):
    """The stored pieces of an `Encoder`. Outside embeddings have none."""

    ubm: Digest | None = None
    extractor: Digest | None = None
    isv: Digest | None = None


@dataclass(frozen=True, eq=False)
class Sessions:
    """One front end's features, or one set of outside embeddings, as one branch sees them.

    What follows from features is computed for whole parts, so that branches which want different
    sessions of a part still share the work.
    """

    runner: Runner
    features: Features
    role: str
    speakers: Mapping[str, int] | None = None
    """For background sessions that are tested: each one's speaker within the branch's background."""
    tests: Parts | None = None
    """The sessions as the back end represents them, where a published system has that instead of their features."""
    _derived: dict[tuple[object, ...], dict[Digest, Piece]] = field(default_factory=dict)

    def statistics(self, ubm: Digest, ids: Collection[str]) -> Parts:
        return self._derive(
            "statistics", (ubm,), ids, lambda title, parts: collect_statistics(self.runner, title, parts, ubm)
        )

    def encoded(self, encoding: Encoding, ids: Collection[str]) -> Parts:
        """As a space takes them."""
        ubm, extractor, isv = encoding
        if ubm is None:
            return select(self.features.parts, ids)
        if not (extractor or isv):
            return self.statistics(ubm, ids)

        def refine(title: str, parts: Parts) -> Parts:
            return refine_statistics(self.runner, title, self.statistics(ubm, ids_of(parts)), ubm, extractor, isv)

        return self._derive("ivectors" if extractor else "compensated", encoding, ids, refine)

    def top_components(self, ubm: Digest, top: int, ids: Collection[str]) -> Parts:
        return self._derive(
            "components", (ubm, top), ids, lambda title, parts: add_top_components(self.runner, title, parts, ubm, top)
        )

    def _derive(
        self, name: str, key: tuple[object, ...], ids: Collection[str], compute: Callable[[str, Parts], Parts]
    ) -> Parts:
        wanted, known = frozenset(ids), self._derived.setdefault(key, {})
        parts = [piece for piece in self.features.parts if not wanted.isdisjoint(piece.ids)]
        if new := tuple(piece for piece in parts if piece.part not in known):
            known.update(zip((piece.part for piece in new), compute(f"{self.role} {name}", new), strict=True))
            self.runner.name(f"{self.role}_{name}", self.runner.index(tuple(known.values())))
        return select([known[piece.part] for piece in parts], wanted)
