"""Branches trained by the inline engine on arrays, with no audio and no store."""

import numpy as np
import polars as pl

from supervox.corpus.lists.enrolment import Enrollee
from supervox.engine.inline import InlineEngine
from supervox.extractors.base import Features, Sessions
from supervox.recipes.loading import load_recipe
from supervox.storage.files import Location
from supervox.store import kinds
from supervox.store.memory import MemoryStore
from supervox.store.parts import Piece
from supervox.system.normalised import load_scorer
from supervox.training.train import train_branches
from supervox.training.training_sets import select_training_sets


class InMemory:
    """Each session is an array of frames, or an embedding."""

    def __init__(self, recipe, settings, background, speakers, part_rows=7):
        self.on = InlineEngine(store=MemoryStore(Location("memory://nowhere")))
        self.background, self.ids = self.sessions(background, "background", part_rows)
        recipe = load_recipe(recipe, settings)
        table = pl.DataFrame({"session": self.ids, "speaker": list(map(str, speakers)), "gender": None, "path": None})
        features = {recipe.input: self.background.features}
        sets = select_training_sets(recipe, table.cast(pl.String), features)
        [root] = train_branches(self.on, features, sets).values()
        self.scorer = load_scorer(self.on.store, root)

    def sessions(self, values, name, part_rows):
        ids, parts = [f"{name}-{number:06}" for number in range(len(values))], []
        kind, variable = (kinds.EMBEDDINGS, "embedding") if np.ndim(values[0]) == 1 else (kinds.FEATURES, "features")
        for first in range(0, len(ids), part_rows):
            arrays = {"session": ids[first : first + part_rows], variable: values[first : first + part_rows]}
            parts.append(Piece(self.on.store.put(kind, arrays, {}), tuple(arrays["session"])))
        if kind is kinds.EMBEDDINGS:
            return Sessions(Features(tuple(parts), outside_width=len(values[0])), name), ids
        return Sessions(Features(tuple(parts), dict(zip(ids, map(len, values), strict=True))), name), ids

    def models(self, values, speakers=None):
        """The rows of a model for each session."""
        sessions, ids = self.sessions(values, "model", len(values))
        enrolment = {name: Enrollee((name,), speakers[at] if speakers else -1) for at, name in enumerate(ids)}
        [piece] = self.scorer.enroll(self.on, sessions, enrolment, "models")
        return piece.rows(self.on.store)

    def tests(self, values):
        sessions, ids = self.sessions(values, "test", len(values))
        points = self.scorer.back_end.represent(self.on, sessions, ids, "tests")
        [piece] = self.scorer.add_test_terms(self.on, points, "tests")
        return piece.rows(self.on.store)
