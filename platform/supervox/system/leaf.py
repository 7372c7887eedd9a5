"""The leaves of a system's tree. Each gives its branch's share of the work to one stored scorer, in tiles."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from supervox.arrays import Array, Pairs, concatenate
from supervox.backends import Scorer, background_speakers
from supervox.corpus import Enrollee
from supervox.engine import Cost, Engine, Output, Sizes, Tile, Work, lay_out, listed_output, naming, op
from supervox.recipes import Input
from supervox.scoring.normalisation import Cohort
from supervox.storage import overlapped
from supervox.store import Blocks, Digest, Parts, Piece, Store, ids_of, kinds, rows_of, select
from supervox.system.node import Node
from supervox.system.normalised import load_scorer
from supervox.system.table import Branch, Corpus, Placement, Table, Trials

_MAX_EMBEDDING_TILE = 4096 * 8192  # trials


@dataclass(frozen=True, eq=False)
class Leaf(Node):
    branch: Branch
    input: Input
    root: Digest  # of the stored scorer

    @property
    def branches(self) -> list[Branch]:
        return [self.branch]

    def place_models(self, models: Table, among: Array) -> Placement:
        return {self.branch: among} if among.any() else {}

    def place_tests(self, tests: Table, among: Array) -> Placement:
        return self.place_models(tests, among)

    def needs(self, table: Table) -> Iterator[tuple[Input, set[str]]]:
        if self.branch in table.places:
            yield self.input, set().union(*table.on(self.branch).values())

    def represent(self, on: Engine, corpus: Corpus, tests: Table) -> Table:
        on = on.within(self.branch.label)
        scorer = load_scorer(on.store, self.root)
        ids = tests.on(self.branch)
        if self.branch in corpus.represented:
            parts = select(corpus.represented[self.branch], ids)
        else:
            parts = scorer.back_end.represent(on, corpus.sessions(self.branch, self.input), ids, "tests")
        if speaker_of := corpus.speakers.get(self.branch):
            jobs = [
                mark_speakers(sessions=part.ids, speakers=[speaker_of[name] for name in part.ids]) for part in parts
            ]
            parts = tuple(map(Piece.with_addition, parts, overlapped(on.write, jobs)))
        parts = scorer.add_test_terms(on, parts, "tests")
        on.name_table("tests", parts)
        return replace(tests, rows={self.branch: parts})

    def enroll(self, on: Engine, corpus: Corpus, models: Table) -> Table:
        on = on.within(self.branch.label)
        enrolment = {name: Enrollee(tuple(sessions)) for name, sessions in models.on(self.branch).items()}
        parts = load_scorer(on.store, self.root).enroll(
            on, corpus.sessions(self.branch, self.input), enrolment, "models"
        )
        on.name_table("models", parts)
        return replace(models, rows={self.branch: parts})

    def score(self, on: Engine, trials: Trials, *, jointly: bool = False) -> list[Tile]:
        if self.branch not in trials.tests.rows:
            return []
        on = on.within(self.branch.label)
        scorer = load_scorer(on.store, self.root)
        models, tests = trials.models.rows[self.branch], trials.tests.rows[self.branch]
        if trials.pairs is None:
            joint = scorer.score_jointly(on, models, tests) if jointly else None
            return joint or _score_tiles(on, scorer, models, tests, None)
        rows = _rows_within(models, trials.models)[trials.pairs.models]
        columns = _rows_within(tests, trials.tests)[trials.pairs.tests]
        own = np.flatnonzero((rows >= 0) & (columns >= 0))
        tiles = _score_tiles(on, scorer, models, tests, Pairs(rows[own], columns[own]))
        return [replace(tile, trials=own[tile.trials]) for tile in tiles]


def _rows_within(parts: Parts, table: Table) -> Array:
    """Return the place of each of a table's rows across these parts, or -1 if they lack it."""
    ids = ids_of(parts)
    places = np.full(len(table.ids), -1, np.int32)
    places[[table.row_of[name] for name in ids]] = np.arange(len(ids))
    return places


def _score_tiles(on: Engine, scorer: Scorer, models: Parts, tests: Parts, pairs: Pairs | None) -> list[Tile]:
    """`pairs` number the rows of `models` and `tests` across their parts."""
    height, width = scorer.back_end.tile_shape
    stripes, columns = on.cut_pieces(models, "tile", height), on.cut_pieces(tests, "tile", width)
    heights, widths = ([len(ids_of(run)) for run in runs] for runs in (stripes, columns))
    model_ids, test_ids = np.array(ids_of(models), object), np.array(ids_of(tests), object)
    jobs, places = [], []
    for cell in lay_out(heights, widths, pairs):
        place = model_ids[cell.models].tolist(), test_ids[cell.tests].tolist(), cell.trials
        stripe, column = stripes[cell.stripe], columns[cell.column]
        if cell.pairs is None:
            jobs.append(score_matrix(system=scorer.digest, models=stripe, tests=column))
        else:
            stripe, column = select(stripe, place[0]), select(column, place[1])
            jobs.append(score_pairs(system=scorer.digest, models=stripe, tests=column, pairs=cell.pairs))
        places.append(place)
    return [Tile(digest, *place) for digest, place in zip(on.run("scores", jobs), places, strict=True)]


@op(kinds.TEST_SPEAKERS)
def mark_speakers(_store: Store, *, sessions: tuple[str, ...], speakers: list[int]) -> Output:
    """Mark tests as the background's, so that each is scored without its own speaker."""
    return Output({"session": sessions, "speaker": speakers})


def _memory(sizes: Sizes) -> float:
    scores = 3 * 4 * min(_MAX_EMBEDDING_TILE, sizes.sessions**2) if sizes.design.extractor.gives_embeddings else 0
    return 2 * sizes.scoring.tile_bytes + sizes.block_bytes + sizes.part_bytes + scores


def _cost(trials: Callable[[Work], int]) -> Cost:
    return Cost(
        rows="tests",
        models="models",
        seconds=lambda work: work.rows * work.sizes.read_seconds + trials(work) * work.sizes.scoring.trial_seconds,
        memory=_memory,
        dimensions=lambda work: {"trial": trials(work)},
    )


@op(kinds.SCORE_MATRIX, _cost(lambda work: work.models * work.rows))
def score_matrix(store: Store, *, system: Digest, models: Parts, tests: Parts) -> Output:
    scorer = load_scorer(store, system)
    rows = concatenate(Blocks(store, models))
    speakers = background_speakers(store, tests)
    with naming("models", ids_of(models)):
        if speakers is None:
            blocks = [scorer.compare(rows, block) for block in Blocks(store, tests)]
        else:
            blocks = list(scorer.compare_held_out(rows, Cohort(Blocks(store, tests), speakers)))
    return Output({"model": rows["model"], "session": ids_of(tests), "score": np.hstack(blocks)})


@op(kinds.LISTED_SCORES, _cost(lambda work: work.arguments["pairs"].shape[1]))
def score_pairs(store: Store, *, system: Digest, models: Parts, tests: Parts, pairs: Array) -> Output:
    scorer = load_scorer(store, system)
    rows = concatenate(Blocks(store, models))
    scores = []
    first = 0
    with naming("models", ids_of(models)):
        for piece, block in zip(tests, rows_of(store, tests), strict=True):
            begin, end = np.searchsorted(pairs[1], [first, first + len(piece.ids)])
            scores.append(scorer.compare(rows, block, Pairs(pairs[0, begin:end], pairs[1, begin:end] - first)))
            first += len(piece.ids)
    return listed_output(ids_of(models), ids_of(tests), pairs, np.concatenate(scores))
