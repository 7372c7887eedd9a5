"""A trained system applied in this process: the same values, routes and calibration as on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np

from supervox.arrays import Array, Rows, concatenate, ragged
from supervox.errors import AudioError, SupervoxError, listing
from supervox.pipeline.branches import Branch
from supervox.pipeline.impostors import Impostors
from supervox.pipeline.stored import open_stored
from supervox.pipeline.trained import Trained
from supervox.recipes.design import Input, OutsideEmbeddings
from supervox.stages.loading import load_calibration, load_encoder, load_system, load_ubm
from supervox.store.parts import Blocks, select
from supervox.store.store import Store
from supervox.systems.encoder import Encoder, pool
from supervox.systems.genders import gender_gap, handicaps
from supervox.systems.interface import STRANGER, Pairs
from supervox.systems.normalised import leaf_of, with_test_terms
from supervox.systems.sparse import Gallery, Sparse

type Frames = Callable[[Input], Array]
"""A recording's frames under a front end, or its outside embedding."""
type Facts = dict[str, Any]
"""`column:NAME` for a catalog's columns, and the `seconds` of speech and the gender `gap` where they matter."""


@dataclass(frozen=True, eq=False)
class Voice:
    """A model or a test: one row for each branch that it takes."""

    rows: dict[Branch, Rows]
    facts: Facts


@dataclass(frozen=True, eq=False)
class Side:
    """Several of them. Each branch has the places of those that take it, and their rows in blocks."""

    blocks: dict[Branch, tuple[list[int], Iterable[Rows]]]
    facts: Sequence[Facts]
    dictionaries: dict[Branch, Gallery] = field(default_factory=dict)  # of models, made when first needed

    @classmethod
    def of(cls, voices: Sequence[Voice]) -> "Side":
        branches = dict.fromkeys(branch for voice in voices for branch in voice.rows)
        places = {branch: [at for at, voice in enumerate(voices) if branch in voice.rows] for branch in branches}
        blocks = {branch: (ats, [concatenate(voices[at].rows[branch] for at in ats)]) for branch, ats in places.items()}
        return cls(dict(blocks), [voice.facts for voice in voices])

    @cached_property
    def rows(self) -> Rows:
        names = set.intersection(*map(set, self.facts))
        return {name: np.array([each[name] for each in self.facts]) for name in names} | {
            "id": np.arange(len(self.facts))
        }


class Direct:
    def __init__(self, store: Store, trained: Trained) -> None:
        self._store, self._recipe = store, trained.recipe
        self._systems = {branch: load_system(store, root) for branch, root in trained.branches.items()}
        ubm = cache(lambda digest: load_ubm(store, digest))
        encoder = cache(lambda encoding: encoding.ubm and load_encoder(store, encoding._asdict()))
        self._encoders = {
            branch: encoder(open_stored(store, root).encoding) for branch, root in trained.branches.items()
        }
        self._inputs = {each: self._recipe.design(each.member, each.route).input for each in trained.branches}
        self._gendered = {
            frontend: {gender: ubm(digest) for gender, digest in both.items()}
            for frontend, both in trained.gendered_ubms(store).items()
        }
        self._calibration = trained.calibration and load_calibration(store, trained.calibration)

    def hear(self, sound: tuple[str, Array, int] | None, embeddings: Mapping[str, Array]) -> Frames:
        """A `sound` is a name for messages, samples and their rate."""

        @cache
        def frames(frontend: Input) -> Array:
            if isinstance(frontend, OutsideEmbeddings) and frontend.name in embeddings:
                return embeddings[frontend.name]
            if isinstance(frontend, OutsideEmbeddings) or sound is None:
                keys = dict.fromkeys(getattr(each, "name", "audio") for each in self._recipe.inputs)
                raise SupervoxError(f"This system takes each recording as a dict with the keys: {listing(keys)}")
            name, samples, rate = sound
            try:
                found = frontend.extract(samples, rate)
            except AudioError as error:
                raise AudioError(f"{name}: {error}") from None
            if lack := self._recipe.lack_of_speech(len(found), frontend):
                raise AudioError(f"{name}: {lack}")
            return found

        return frames

    def enrol(self, sessions: Sequence[Frames], columns: Mapping[str, str]) -> Voice:
        """Without a `gender` among the columns, a gendered system goes by the voice."""
        facts = self._facts(sessions, columns, with_gap=True)
        genders = {branch.gender for branch in self._systems} - {""}
        gender = columns.get("gender") or (min(genders) if len(genders) == 1 else "fm"[facts["gap"] < 0])
        if genders and gender not in genders:
            raise SupervoxError(f"The system was trained on no speaker of gender {gender}")
        rows = {}
        for branch in self._routed("enrol", facts | {"column:gender": gender}):
            if branch.gender in ("", gender):
                heard = [frames(self._inputs[branch]) for frames in sessions]
                pooled = pool([(_sessions(self._encoders[branch], heard), [[0]] * len(heard))], np.array([STRANGER]))
                rows[branch] = self._systems[branch].enrol(pooled | {"features": ragged([np.concatenate(heard)])})
        return Voice(rows, facts)

    def represent(self, frames: Frames, columns: Mapping[str, str], models: Side, *, with_gap: bool) -> Side:
        """For the branches that these models take."""
        facts, rows = self._facts([frames], columns, with_gap=with_gap), {}
        sessions = cache(lambda encoder, source: _sessions(encoder, [frames(source)]))
        for branch in self._routed("test", facts):
            if branch in models.blocks:
                rows[branch] = self._systems[branch].represent(sessions(self._encoders[branch], self._inputs[branch]))
        return Side.of([Voice(rows, facts)])

    def impostors(self, impostors: Impostors) -> Side:
        facts: list[Facts] = []
        ids = impostors.sessions["session"].to_list()
        gaps = impostors.gaps or self._impostor_gaps(impostors, ids)
        for row in impostors.sessions.iter_rows(named=True):
            facts.append(
                {f"column:{name}": value or "unknown" for name, value in row.items()} | {"gap": gaps[row["session"]]}
            )
            if self._recipe.calibration.side.duration:
                frames = impostors.features[self._recipe.frontend].frames[row["session"]]
                facts[-1]["seconds"] = frames * self._recipe.frontend.shift_ms / 1000
        place, routed, blocks = (
            {name: at for at, name in enumerate(ids)},
            [self._routed("test", each) for each in facts],
            {},
        )
        for branch in self._systems:
            wanted = [name for name, branches in zip(ids, routed, strict=True) if branch in branches]
            if rows := list(self._impostor_tests(impostors, branch, wanted)):
                blocks[branch] = [place[name] for block in rows for name in block["session"].tolist()], rows
        return Side(dict(blocks), facts)

    def score(self, models: Side, tests: Side, *, jointly: bool) -> tuple[Array, Array]:
        """As (models, tests): the scores, and what each test's would be if that model were its best."""
        shape = len(models.facts), len(tests.facts)
        scores = {member: np.full((2, *shape), np.nan, np.float32) for member in self._recipe.members}
        for branch in models.blocks.keys() & tests.blocks.keys():
            cells = np.s_[:, *np.ix_(models.blocks[branch][0], tests.blocks[branch][0])]
            if not np.isnan(scores[branch.member][cells]).all():
                raise SupervoxError(f"This trial matches more than one route by its {listing(self._recipe.conditions)}")
            scores[branch.member][cells] = self._score_branch(branch, models, tests.blocks[branch][1], jointly)
        if np.isnan(both := np.array(list(scores.values()))).any():
            raise SupervoxError(f"This trial matches no route by its {listing(self._recipe.conditions)}")
        found = both[0]
        if self._calibration:
            pairs = Pairs(*np.indices(shape).reshape(2, -1))
            found[:] = self._calibration.apply(
                list(both[:, 0].reshape(len(both), -1)), models.rows, tests.rows, pairs
            ).reshape(shape)
        if jointly:
            found -= handicaps(models.rows["gap"], tests.rows["gap"])
        return found[0], found[1]

    def _score_branch(self, branch: Branch, models: Side, tests: Iterable[Rows], jointly: bool) -> Array:
        system, [rows] = self._systems[branch], models.blocks[branch][1]
        if jointly and isinstance(system, Sparse):
            if branch not in models.dictionaries:
                models.dictionaries[branch] = system.gallery(np.array(list(map(len, rows["atoms"]))), [rows])
            evidence, sureness = map(
                np.concatenate, zip(*map(models.dictionaries[branch].classify, tests), strict=True)
            )
            return np.array(np.broadcast_arrays(evidence.T, sureness))
        if "speaker" in (first := next(iter(tests))):
            return np.hstack(list(system.score_cohort(rows, tests)))
        return system.score(rows, first)

    def _facts(self, sessions: Sequence[Frames], columns: Mapping[str, str], *, with_gap: bool) -> Facts:
        recipe = self._recipe
        needed = {*recipe.conditions, *recipe.calibration.side.columns}
        if unknown := columns.keys() - needed - {"gender"}:
            raise SupervoxError(
                f"This system takes no {listing(sorted(unknown))}; it reads {listing(sorted(needed)) or 'none'}"
            )
        if absent := set(recipe.calibration.side.columns) - columns.keys():
            raise SupervoxError(f"The system's calibration needs each recording's {listing(sorted(absent))}")
        facts: Facts = {f"column:{name}": value for name, value in columns.items()} | {"gap": 0.0}
        if recipe.calibration.side.duration:
            facts["seconds"] = sum(len(each(recipe.frontend)) for each in sessions) * recipe.frontend.shift_ms / 1000
        for frontend, ubms in list(self._gendered.items())[:with_gap]:
            facts["gap"] = float(np.mean([gender_gap(ubms, each(frontend)) for each in sessions]))
        return facts

    def _routed(self, side: Literal["enrol", "test"], facts: Facts) -> list[Branch]:
        wheres = {name: getattr(route, side) for name, route in self._recipe.all_routes.items()}
        routes = [
            name for name, where in wheres.items() if all(facts.get(f"column:{key}") in where[key] for key in where)
        ]
        if not routes:
            known = listing(
                dict.fromkeys(f"{key}={value!r}" for where in wheres.values() for key in where for value in where[key])
            )
            raise SupervoxError(f"This recording matches no route. Say what it is, with such as: {known}")
        return [branch for branch in self._systems if branch.route in routes]

    def _impostor_gaps(self, impostors: Impostors, ids: list[str]) -> dict[str, float]:
        gaps = dict.fromkeys(ids, 0.0)
        for frontend, ubms in list(self._gendered.items())[:1]:
            for block in Blocks(self._store, select(impostors.features[frontend].parts, ids)):
                gaps.update(
                    zip(block["session"].tolist(), (gender_gap(ubms, each) for each in block["features"]), strict=True)
                )
        return gaps

    def _impostor_tests(self, impostors: Impostors, branch: Branch, ids: list[str]) -> Iterator[Rows]:
        system, ready = self._systems[branch], impostors.tests.get(branch)
        for block in Blocks(self._store, select(ready or impostors.features[self._inputs[branch]].parts, ids)):
            heard = block.get("features", block.get("embedding", ()))
            tests = block if ready else leaf_of(system).represent(_sessions(self._encoders[branch], heard))
            speakers = np.array([impostors.speakers[branch][name] for name in block["session"].tolist()])
            yield with_test_terms(system, tests | {"session": block["session"], "speaker": speakers})


def _sessions(encoder: Encoder | None, heard: Sequence[Array] | Array) -> Rows:
    return encoder.encode(heard) | {"features": ragged(heard)} if encoder else {"embedding": np.array(heard)}
