"""Writing a trained system anew, with only what scoring needs and without the background's names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from supervox.corpus import hash_speakers
from supervox.corpus.audio.copies import split_id
from supervox.engine import Engine, index_job
from supervox.errors import SupervoxError
from supervox.extractors import Features
from supervox.frontend.features import FrontEnd
from supervox.scoring.calibration import QualityMeasures
from supervox.store import Digest, Kind, Parts, Piece, Store, ids_of, kinds, read_index
from supervox.system import Branch, Corpus, Impostors, Table, TrainedSystem, load_scorer
from supervox.system.gallery import SpeakerModel, write_gallery_node

_IDENTIFYING = "session", "speaker", "recording", "path"


@dataclass(frozen=True)
class Contents:
    """What a published system holds beyond the least."""

    ids: bool = False
    digests: bool = False
    frames: bool = False
    models: bool = False


class Publisher:
    """Reads through the engine's store, which may be a scratch one, and writes to the `target`."""

    def __init__(self, on: Engine, system: TrainedSystem, target: Store, contents: Contents) -> None:
        self._on = on
        self._system = system
        self._target = target
        self._contents = contents
        ids = system.sessions["session"].sort()
        self._pseudonyms = {session: f"background-{number:07}" for number, session in enumerate(ids, 1)}
        self._borrowed: dict[str, str] = {}
        self._written: dict[object, Digest] = {}
        self.kinds_written: set[Kind] = set()

    def parents(self, named: Mapping[str, Digest], enrolment: Mapping[str, list[str]]) -> dict[str, Digest]:
        """Write all but the root. `named` are the artifacts of the run, and `enrolment` its models' sessions."""
        parents = {branch.role: self._node(root) for branch, root in self._system.roots.items()}
        others = {
            "calibration": self._system.calibration and self._node(self._system.calibration),
            "impostors": self._impostors(),
            "gallery": self._gallery(named, enrolment) if self._contents.models else None,
        }
        return parents | {role: digest for role, digest in others.items() if digest}

    def root(self, parents: dict[str, Digest], summary: dict[str, Any]) -> Digest:
        system, table = self._system, self._system.sessions
        if not self._contents.ids:
            numbered = pl.format("background-speaker-{}", pl.col("speaker").rank("dense"))
            speakers = hash_speakers(table["speaker"]) if self._contents.digests else numbered
            table = table.with_columns(pl.col("session").replace_strict(self._pseudonyms), speaker=speakers)
        if not self._contents.digests:
            table = table.with_columns(audio=pl.lit(""))
        pieces = {name: self._written[digest] for name, digest in system.pieces.items() if digest in self._written}
        attributes = {
            "settings": {"recipe": self.recipe()},
            "parents": parents,
            "summary": summary | {"pieces": pieces, "origin": system.origin},
        }
        return self._put(system.digest, table.fill_null("").to_dict(as_series=False), attributes)

    def recipe(self) -> dict[str, Any]:
        """Return the recipe without the speakers or files that a selection may name."""
        secret = ["path"] if self._contents.ids else _IDENTIFYING

        def withheld(values: Any, within: str = "") -> Any:
            if not isinstance(values, dict):
                return values
            return {
                key: ["withheld"] if within == "where" and key.strip().lower() in secret else withheld(value, key)
                for key, value in values.items()
            }

        return dict(withheld(self._system.recipe.model_dump(mode="json", exclude_none=True)))

    def _name(self, session: str) -> str:
        """Return a session's published name. A borrowed stage may hold sessions that the system was not trained on."""
        if self._contents.ids:
            return session
        original, suffix = (session, "") if session in self._pseudonyms else split_id(session)
        if original in self._pseudonyms:
            return self._pseudonyms[original] + suffix
        return self._borrowed.setdefault(session, f"borrowed-{len(self._borrowed) + 1:07}")

    def _node(self, digest: Digest) -> Digest:
        store = self._on.store
        if digest in self._written:
            return self._written[digest]
        header = store.header(digest)
        if header.kind is kinds.INDEX:
            written = index_job(self._table(read_index(store, digest), self._name)).write(self._target)
        else:
            arrays: dict[str, Any] = store.read(digest)
            for ids in arrays.keys() & {"session", "model"}:
                arrays[ids] = list(map(self._name, arrays[ids].tolist()))
            parents = {role: self._node(parent) for role, parent in header.needs.items()}
            written = self._put(digest, arrays, {"parents": parents, "summary": header.summary})
        return self._written.setdefault(digest, written)

    def _table(self, table: Parts, rename: Callable[[str], str]) -> Parts:
        """Only the rows that the pieces take are kept."""
        pieces = []
        for piece in table:
            ids = tuple(map(rename, piece.ids))
            part, *additions = (self._part(Piece(layer, piece.ids), ids) for layer in piece.layers)
            pieces.append(Piece(part, ids, tuple(additions)))
        return tuple(pieces)

    def _part(self, piece: Piece, ids: tuple[str, ...]) -> Digest:
        if piece not in self._written:
            kind = self._on.store.header(piece.part).kind
            if kind is kinds.FEATURES and not self._contents.frames:
                raise SupervoxError(
                    "This system's Z-norm needs its cohort's speech frames, from which voices could be rebuilt. "
                    "Pass --with-frames to publish them, or train with norm.method=t"
                )
            rows = piece.values(self._on.store) | {kind.rows: ids}
            self._written[piece] = self._put(piece.part, rows, {"parents": {}, "summary": {}})
        return self._written[piece]

    def _put(self, original: Digest, arrays: dict[str, Any], attributes: dict[str, Any]) -> Digest:
        header = self._on.store.header(original)
        self.kinds_written.add(header.kind)
        kept = {name: header.attributes[name] for name in ("stage", "stage_version", "settings")}
        return self._target.put(header.kind, arrays, kept | attributes)

    def _impostors(self) -> Digest | None:
        """Write the impostors as each back end represents them, in place of their features."""
        on, system = self._on, self._system
        back_ends = {branch: load_scorer(on.store, root).back_end for branch, root in system.roots.items()}
        needs_frames = any(back_end.compares == "frames" for back_end in back_ends.values())
        if system.impostors is None or (needs_frames and not self._contents.frames):
            return None
        impostors = Impostors.open(on.store, system.impostors, system.recipe)
        arrays = on.store.read(system.impostors)
        ids = arrays["session"].tolist()

        def represent(branch: Branch) -> Parts:
            sessions = impostors.corpus.sessions(branch, system.recipe.design(branch.member, branch.route).input)
            return back_ends[branch].represent(on.within(branch.label), sessions, ids, "impostors")

        tables = on.together(partial(represent, branch) for branch in back_ends)
        indexes = (index_job(self._table(table, self._name)).write(self._target) for table in tables)
        parents = {f"tests/{branch.role}": index for branch, index in zip(back_ends, indexes, strict=True)}
        llr_of = system.with_gender_llrs(on, impostors.corpus, impostors.tests).gender_llr_of
        counts = (features.frames for features in impostors.corpus.features.values())
        summary = {
            "gaps": [llr_of[name] for name in ids],
            "frames": [[*map(frames.get, ids)] if frames else [] for frames in counts],
        }
        renamed = {"session": list(map(self._name, ids))}
        return self._put(system.impostors, arrays | renamed, {"parents": parents, "summary": summary})

    def _gallery(self, named: Mapping[str, Digest], enrolment: Mapping[str, list[str]]) -> Digest:
        on, system = self._on, self._system
        indexes = {branch: named.get(f"models.{branch.label}".rstrip(".")) for branch in system.roots}
        tables = {branch: read_index(on.store, index) for branch, index in indexes.items() if index}
        if not (enrolment and tables):
            raise SupervoxError("This run enrolled no models. Publish the output folder of run, score or identify")
        if system.recipe.calibration.side != QualityMeasures():
            raise SupervoxError(
                "This calibration needs each model's side information, which a run does not keep. Enrol a Gallery"
            )
        ids = sorted({name for table in tables.values() for name in ids_of(table)})
        llr_of = self._gender_llrs({name: enrolment[name] for name in ids}, named)
        models = {name: SpeakerModel({}, {}, None, llr_of.get(name, 0.0)) for name in ids}
        written = {branch: self._table(table, str) for branch, table in tables.items()}
        return write_gallery_node(self._target, system.origin, written, models)

    def _gender_llrs(self, models: Mapping[str, list[str]], named: Mapping[str, Digest]) -> dict[str, float]:
        """Only `identify` is sure to have extracted the first detector's features, so a model may need a later one."""
        store = self._on.store
        tables = (read_index(store, index) for name, index in named.items() if name.partition(".")[0] == "features")
        settings = ((store.header(table[0].part).settings, table) for table in tables)
        corpus = Corpus({FrontEnd(**made_with["frontend"]): Features(table) for made_with, table in settings})
        llrs: dict[str, float] = {}
        for detector in self._system.gender_detectors:
            extracted = set(ids_of(corpus.features.get(detector.input, Features(())).parts))
            if ids := [name for name in models if name not in llrs and extracted.issuperset(models[name])]:
                llrs |= detector.measure(self._on, corpus, Table(ids, [models[name] for name in ids])).gender_llr_of
        return llrs
