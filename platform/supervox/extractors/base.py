"""What an extractor is, and what it shares with a back end: both are plug-ins that a recipe names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from supervox.arrays import Array, Rows
from supervox.engine import Cost, Engine, Job, Output, node_op, op
from supervox.errors import SupervoxError
from supervox.plugins import EXTRACTORS, Registry
from supervox.recipes import Background, Design, Input
from supervox.settings import Settings
from supervox.store import Digest, Header, Kind, Parts, Piece, Store, kept, kinds, select


@dataclass(frozen=True, eq=False)
class Features:
    """What one input gave for the usable sessions: a front end's frames, or outside embeddings."""

    parts: Parts
    frames: dict[str, int] = field(default_factory=dict)
    outside_width: int = 0


@dataclass(frozen=True, eq=False)
class Sessions:
    """One input's features, as one branch sees them."""

    features: Features
    role: str
    _derived: dict[object, dict[Digest, Piece]] = field(default_factory=dict)

    def derive(
        self, on: Engine, name: str, key: object, ids: Collection[str], compute: Callable[[str, Parts], Parts]
    ) -> Parts:
        """Return the rows with these ids of a table that follows from the features, and that `key` identifies.

        `compute` takes a title and whole parts, so that branches which want different sessions still share the work.
        """
        wanted = frozenset(ids)
        known = self._derived.setdefault(key, {})
        pieces = [piece for piece in self.features.parts if not wanted.isdisjoint(piece.ids)]
        if new := tuple(piece for piece in pieces if piece.part not in known):
            known.update(zip((piece.part for piece in new), compute(f"{self.role} {name}", new), strict=True))
            on.name_table(f"{self.role}_{name}", tuple(known.values()))
        return select([known[piece.part] for piece in pieces], wanted)


class Encoding(NamedTuple):
    """The stored pieces of an extractor, by their roles among a space's parents. Outside embeddings have none."""

    ubm: Digest | None = None
    extractor: Digest | None = None
    isv: Digest | None = None

    @classmethod
    def among(cls, pieces: Mapping[str, Digest]) -> "Encoding":
        return cls(*map(pieces.get, cls._fields))


class FactorLender(Protocol):
    def factors(self, stage: str, ubm: Digest | None) -> Digest | None:
        """Return the subspace that the recipe borrows for this stage, if it does."""


@dataclass(frozen=True, eq=False)
class Training:
    """What a branch is trained with."""

    on: Engine
    design: Design
    background: Background
    sessions: Sessions
    lender: FactorLender


class Plugin:
    """A subclass that has a `name` registers itself, and nothing else need name it."""

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever the same artifact would give other results."""
    settings_class: ClassVar[type[Settings] | None] = None
    """Its section of a recipe, which has its name."""
    kind: ClassVar[Kind]
    """The kind of its trained artifact. By default that has no arrays, and is named after the plug-in."""

    _registry: ClassVar[Registry]
    _needs: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            cls._registry.add(cls)
            if "kind" not in vars(cls):
                cls.kind = kinds.declare(cls.name, (cls.__doc__ or cls.name).splitlines()[0], needs=cls._needs)

    @classmethod
    def check(cls, design: Design) -> None:
        """Raise ValueError if the design cannot work with this plug-in."""

    @classmethod
    def select(cls, background: Background) -> Any:
        """Draw the sessions to train on, and note any shortage. `train` gets what this returns."""

    @classmethod
    def settings_in(cls, design: Design) -> Any:
        return getattr(design, cls.name)

    @classmethod
    def node(cls, design: Design, **parents: Any) -> Job:
        """Describe a trained artifact that is only the plug-in's settings and its parents."""
        settings = {cls.name: cls.settings_in(design)} if cls.settings_class else {}
        return node_op(f"{cls.name}_node", cls.kind, cls.version)(**settings, **parents)

    @classmethod
    def recognises(cls, header: Header) -> bool:
        """Tell whether an artifact is this plug-in's, and refuse one from another version of it."""
        if header.kind is cls.kind and (found := header.attributes["stage_version"]) != cls.version:
            raise SupervoxError(
                f"{header.location} was made by version {found} of the {cls._registry.noun} {cls.name}, and version "
                f"{cls.version} is installed. Install that version, or train again"
            )
        return header.kind is cls.kind

    @classmethod
    def stored_settings(cls, header: Header) -> Any:
        return cls.settings_class and cls.settings_class(**header.settings[cls.name])


class Extractor(Plugin, ABC):
    """Turns a session's features into what a space takes. A recipe's `vectors` names it.

    The simplest one defines `name`, `width` and `embed`.
    """

    gives_embeddings: ClassVar[bool] = True
    """False if it gives Baum-Welch statistics, from which a space makes supervectors."""
    uses_ubm: ClassVar[bool] = False

    _registry, _needs = EXTRACTORS, ""

    def __init__(self, store: Store, encoding: Encoding) -> None:
        self.store = store
        self.encoding = encoding

    @property
    def settings(self) -> Any:
        assert self.encoding.extractor is not None
        return self.stored_settings(self.store.header(self.encoding.extractor))

    @classmethod
    def input(cls, design: Design) -> Input:
        """Return what is read of each session."""
        return design.frontend

    @classmethod
    @abstractmethod
    def width(cls, design: Design, outside_width: int) -> int:
        """Return the number of values in a session's vector."""

    @classmethod
    def check(cls, design: Design) -> None:
        if design.norm.method == "at":
            raise ValueError("norm.method at needs vectors = supervectors; use as")
        if design.isv.rank:
            raise ValueError("isv needs vectors = supervectors")

    @classmethod
    def train(cls, training: Training, selected: Any, ubm: Digest | None) -> Encoding:
        """Train on what `select` drew. There is a `ubm` only if the extractor `uses_ubm`."""
        return Encoding(ubm, training.on.write(cls.node(training.design)))

    @classmethod
    def made(cls, store: Store, encoding: Encoding) -> bool:
        """Tell whether `train` of this class gave these pieces."""
        return encoding.extractor is not None and cls.recognises(store.header(encoding.extractor))

    def extract(self, on: Engine, sessions: Sessions, ids: Collection[str]) -> Parts:
        """Return the table of these sessions' embeddings or statistics."""

        def compute(title: str, features: Parts) -> Parts:
            return on.map(title, lambda piece: embed_frames(features=piece, **self.encoding._asdict()), features)

        return sessions.derive(on, "embeddings", self.encoding, ids, compute)

    def encode(self, features: Sequence[Array] | Array) -> Rows:
        """Return the rows that `extract` would store for sessions with these frames."""
        return {"embedding": np.array([self.embed(frames.astype(np.float32)) for frames in features], np.float32)}

    def embed(self, frames: Array) -> Array:
        """Return the embedding of one session, given its speech frames as (frames, dimensions)."""
        raise NotImplementedError(f"The extractor {self.name} defines neither embed nor encode")


def load_extractor(store: Store, encoding: Encoding) -> Extractor:
    """Return the extractor that these stored pieces belong to."""
    if encoding.extractor:
        store.header(encoding.extractor)  # reading it loads the plug-in that declares its kind
    plugins = map(EXTRACTORS.find, [*EXTRACTORS.built_in, *EXTRACTORS.classes])
    plugin: type[Extractor] = next(candidate for candidate in plugins if candidate.made(store, encoding))
    return plugin(store, encoding)


@kept(1)
def _recent_extractor(store: Store, _extractor: Digest | None, encoding: Encoding) -> Extractor:
    """It is kept for the worker's next task, since it may have loaded a network."""
    return load_extractor(store, encoding)


@op(kinds.EMBEDDINGS, Cost(rows="features"))
def embed_frames(store: Store, /, *, features: Piece, **pieces: Digest | None) -> Output:
    rows = _recent_extractor(store, pieces["extractor"], Encoding(**pieces)).encode(features.rows(store)["features"])
    return Output({"session": features.ids, **rows})
