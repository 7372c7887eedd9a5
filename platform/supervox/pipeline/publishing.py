"""Writing a trained system anew, with only what scoring needs and without the background's names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from supervox.corpus.audio.copies import split_id
from supervox.corpus.lists.leaks import concealed
from supervox.errors import SupervoxError
from supervox.frontend.features import FrontEnd
from supervox.pipeline.galleries import write_gallery_node
from supervox.pipeline.identify import measure_gaps, measure_model_gaps
from supervox.pipeline.impostors import open_impostors
from supervox.pipeline.sessions import Sessions
from supervox.pipeline.stored import leaf_of, open_stored
from supervox.pipeline.trained import Trained
from supervox.recipes.design import Input
from supervox.stages.features import Features
from supervox.stages.runner import Runner, write_index
from supervox.store import kinds
from supervox.store.parts import Parts, Piece, ids_of, read_index
from supervox.store.store import Digest, Store
from supervox.systems.calibrated import SideInformation

_IDENTIFYING = "session", "speaker", "recording", "path"


@dataclass(frozen=True)
class Contents:
    """What goes in beyond the least."""

    ids: bool = False
    digests: bool = False
    frames: bool = False
    models: bool = False


@dataclass(eq=False)
class Publisher:
    """Reads through the runner's store, which may be a scratch one."""

    runner: Runner
    system: Trained
    target: Store
    contents: Contents
    kinds_written: set[str] = field(default_factory=set)
    _written: dict[object, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        ids = self.system.sessions["session"].sort()
        self._names = {name: name if self.contents.ids else f"background-{at:07}" for at, name in enumerate(ids, 1)}

    def parents(self, named: Mapping[str, Digest], enrolment: Mapping[str, list[str]]) -> dict[str, Digest]:
        """Write all but the root. `named` are the artifacts of the run, and `enrolment` its models' sessions."""
        parents = {"/".join(branch): self._node(digest) for branch, digest in self.system.branches.items()}
        others = {
            "calibration": self.system.calibration and self._node(self.system.calibration),
            "impostors": self._impostors(),
            "gallery": self._gallery(named, enrolment) if self.contents.models else None,
        }
        return parents | {role: digest for role, digest in others.items() if digest}

    def root(self, parents: dict[str, Digest], summary: dict[str, Any]) -> Digest:
        table = self.system.sessions.with_columns(pl.col("session").replace_strict(self._names))
        if not self.contents.ids:
            numbered = pl.format("background-speaker-{}", pl.col("speaker").rank("dense"))
            table = table.with_columns(speaker=concealed(table["speaker"]) if self.contents.digests else numbered)
        if not self.contents.digests:
            table = table.with_columns(audio=pl.lit(""))
        pieces = {name: self._written[digest] for name, digest in self.system.pieces.items() if digest in self._written}
        attributes = {
            "settings": {"recipe": self.recipe()},
            "parents": parents,
            "summary": summary | {"pieces": pieces, "origin": self.system.origin},
        }
        return self._put(self.system.digest, table.fill_null("").to_dict(as_series=False), attributes)

    def recipe(self) -> dict[str, Any]:
        """A selection can name speakers or files."""

        def withheld(values: Any, within: str = "") -> Any:
            if not isinstance(values, dict):
                return values
            secret = ["path", *([] if self.contents.ids else _IDENTIFYING)] if within == "where" else []
            return {
                key: ["withheld"] if key.strip().lower() in secret else withheld(each, key)
                for key, each in values.items()
            }

        return dict(withheld(self.system.recipe.model_dump(mode="json", exclude_none=True)))

    def _name(self, session: str) -> str:
        original, rest = (session, "") if session in self._names else split_id(session)
        return f"{self._names[original]}{rest}"

    def _node(self, digest: Digest) -> Digest:
        store = self.runner.store
        if digest not in self._written:
            header = store.header(digest)
            if header.kind is kinds.INDEX:
                self._written[digest] = self._index(read_index(store, digest), self._name)
            else:
                arrays: dict[str, Any] = store.read(digest)
                if "session" in arrays:
                    arrays["session"] = [self._name(each) for each in arrays["session"].tolist()]
                parents = {role: self._node(each) for role, each in header.needs.items()}
                self._written[digest] = self._put(digest, arrays, {"parents": parents, "summary": header.summary})
        return Digest(self._written[digest])

    def _index(self, parts: Parts, rename: Callable[[str], str]) -> Digest:
        """Only the rows that the pieces take are kept."""
        pieces = []
        for piece in parts:
            ids = tuple(map(rename, piece.ids))
            part, *additions = (self._part(Piece(layer, piece.ids), ids) for layer in piece.layers)
            pieces.append(Piece(part, ids, tuple(additions)))
        return write_index(self.target, tuple(pieces))

    def _part(self, piece: Piece, ids: tuple[str, ...]) -> Digest:
        if piece not in self._written:
            kind = self.runner.store.header(piece.part).kind
            if kind is kinds.FEATURES and not self.contents.frames:
                raise SupervoxError(
                    "This system's Z-norm needs its cohort's speech frames, from which voices could be rebuilt. "
                    "Pass --with-frames to publish them, or train with norm.method=t"
                )
            rows: dict[str, Any] = piece.rows(self.runner.store) | {kind.rows: ids}
            if kind.ragged:
                del rows[kind.ragged.counter]
            self._written[piece] = self._put(piece.part, rows, {"parents": {}, "summary": {}})
        return Digest(self._written[piece])

    def _put(self, original: Digest, arrays: dict[str, Any], attributes: dict[str, Any]) -> Digest:
        header = self.runner.store.header(original)
        self.kinds_written.add(header.kind.name)
        kept = {name: header.attributes[name] for name in ("stage", "stage_version", "settings")}
        return self.target.put(header.kind, arrays, kept | attributes)

    def _impostors(self) -> Digest | None:
        """As each back end represents them, in place of their features."""
        system, store = self.system, self.runner.store
        needs_frames = any(system.recipe.design(each.member, each.route).scores_frames for each in system.branches)
        if system.impostors is None or (needs_frames and not self.contents.frames):
            return None
        impostors = open_impostors(store, system.impostors, system.recipe)
        ids, parents = impostors.sessions["session"].to_list(), {}
        for branch, root in system.branches.items():
            features = impostors.features[system.recipe.design(branch.member, branch.route).input]
            sessions = Sessions(self.runner.on_branch(branch.label), features, "background")
            tests = open_stored(store, leaf_of(store, root)).represent(sessions, ids, "impostors")
            parents["tests/" + "/".join(branch)] = self._index(tests, self._name)
        gaps = measure_gaps(self.runner, system, impostors.features, ids)
        frames = [
            [features.frames[each] for each in ids if not features.width] for features in impostors.features.values()
        ]
        summary = {"gaps": [gaps[each] for each in ids], "frames": frames}
        arrays = store.read(system.impostors) | {"session": [self._name(each) for each in ids]}
        return self._put(system.impostors, arrays, {"parents": parents, "summary": summary})

    def _gallery(self, named: Mapping[str, Digest], enrolment: Mapping[str, list[str]]) -> Digest:
        indexes = {
            branch: named.get(".".join(filter(None, ("models", branch.label)))) for branch in self.system.branches
        }
        if not (enrolment and any(indexes.values())):
            raise SupervoxError("This run enrolled no models. Publish the output folder of run, score or identify")
        if self.system.recipe.calibration.side != SideInformation():
            raise SupervoxError(
                "This calibration needs each model's side information, which a run does not keep. Enrol a Gallery"
            )
        models = {branch: read_index(self.runner.store, digest) for branch, digest in indexes.items() if digest}
        names = sorted({name for parts in models.values() for name in ids_of(parts)})
        gaps = measure_model_gaps(
            self.runner, self.system, self._features(named), {each: enrolment[each] for each in names}
        )
        written = {branch: self._index(parts, str) for branch, parts in models.items()}
        return write_gallery_node(self.target, self.system, written, {name: {"gap": gap} for name, gap in gaps.items()})

    def _features(self, named: Mapping[str, Digest]) -> dict[Input, Features]:
        store = self.runner.store
        found = (read_index(store, digest) for name, digest in named.items() if name.partition(".")[0] == "features")
        return {
            FrontEnd(**store.header(parts[0].part).settings["frontend"]): Features(parts, {}, {}) for parts in found
        }
