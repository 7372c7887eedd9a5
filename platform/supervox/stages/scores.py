"""Scoring in tiles: one part of models against a run of tests. A tile with no trial is never made."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array
from supervox.stages.batching import cut
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_system
from supervox.stages.runner import Runner
from supervox.store.kinds import LISTED_SCORES, SCORE_MATRIX
from supervox.store.parts import Blocks, Parts, Piece, ids_of, select
from supervox.store.store import Digest, Store
from supervox.systems.interface import Pairs

_TILE_TESTS = 2048


@dataclass(frozen=True, eq=False)
class Tile:
    scores: Digest
    trials: Array | None = None
    """Where its scores belong in the trial list, if there is one."""


def score_all(runner: Runner, system: Digest, models: Parts, tests: Parts) -> list[Tile]:
    columns = _columns(tests)
    jobs = [score_matrix(system=system, models=piece, tests=column) for piece in models for column in columns]
    return [Tile(digest) for digest in runner.map("scores", jobs)]


def score_listed(runner: Runner, system: Digest, models: Parts, tests: Parts, pairs: Pairs) -> list[Tile]:
    """`pairs` number the rows of `models` and `tests` across their parts."""
    columns = _columns(tests)
    stripe = np.repeat(np.arange(len(models)), [len(piece.ids) for piece in models])[pairs.models]
    column = np.repeat(np.arange(len(columns)), [len(ids_of(each)) for each in columns])[pairs.tests]
    tile = stripe * len(columns) + column
    order = np.lexsort((pairs.models, pairs.tests, tile))  # the list's own order reaches no key
    groups = np.split(order, np.flatnonzero(np.diff(tile[order])) + 1)
    model_ids, test_ids = np.array(ids_of(models), object), np.array(ids_of(tests), object)
    jobs = []
    for trials in groups:
        used_models, model_rows = np.unique(pairs.models[trials], return_inverse=True)
        used_tests, test_rows = np.unique(pairs.tests[trials], return_inverse=True)
        [piece] = select([models[stripe[trials[0]]]], model_ids[used_models])
        needed = select(columns[column[trials[0]]], test_ids[used_tests])
        local = np.array([model_rows, test_rows], np.int32)
        jobs.append(score_pairs(system=system, models=piece, tests=needed, pairs=local))
    return list(map(Tile, runner.map("scores", jobs), groups))


def _columns(tests: Sequence[Piece]) -> list[Parts]:
    return cut(tests, lambda piece: f"tile:{piece.ids[0]}", lambda piece: len(piece.ids), _TILE_TESTS)


@stage(SCORE_MATRIX)
def score_matrix(store: Store, *, system: Digest, models: Piece, tests: Parts) -> Output:
    scorer, rows = load_system(store, system), models.rows(store)
    scores = np.hstack([scorer.score(rows, block) for block in Blocks(store, tests)])
    return Output({"model": models.ids, "session": ids_of(tests), "score": scores})


@stage(LISTED_SCORES)
def score_pairs(store: Store, *, system: Digest, models: Piece, tests: Parts, pairs: Array) -> Output:
    """`pairs` is (2, trials): model rows and test rows, sorted by test."""
    scorer, rows = load_system(store, system), models.rows(store)
    scores, first = [], 0
    for piece in tests:
        model_rows, test_rows = pairs[:, slice(*np.searchsorted(pairs[1], [first, first + len(piece.ids)]))]
        scores.append(scorer.score(rows, piece.rows(store), Pairs(model_rows, test_rows - first)))
        first += len(piece.ids)
    model_ids, test_ids = np.array(models.ids, "T"), np.array(ids_of(tests), "T")
    return Output({"model": model_ids[pairs[0]], "session": test_ids[pairs[1]], "score": np.concatenate(scores)})
