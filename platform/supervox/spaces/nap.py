"""Training nuisance attribute projection (NAP). Each round of the search is two reductions over the background.

A background whose vectors fit one worker is searched there, in one task.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from supervox import devices
from supervox.arrays import Array
from supervox.corpus import require_columns, text_of
from supervox.corpus.tables.table import refuse
from supervox.engine import Bar, Cost, Job, Output, Sizes, derived, op, runs
from supervox.errors import SupervoxError
from supervox.extractors import Extractor, Training
from supervox.models.nap import PairWeights, Search, search_whole
from supervox.recipes import Background
from supervox.spaces.space import load_space, write_space
from supervox.store import Blocks, Digest, Parts, Store, ids_of, kinds

_MAX_WHOLE_BYTES = 200 << 20
_TASK_SESSIONS = 300, 2000
_TASKS = 48  # each returns megabytes for a fraction of a second's work
_USUAL_ROUNDS = 6  # for the time left; the search ends when it settles


def select_pairs(background: Background, width: int) -> pl.DataFrame:
    """Draw the sessions that some rule pairs, with each value in the rules' columns as a number."""
    design = background.design
    rules = design.nap.pairs
    columns = list(dict.fromkeys(column for rule in rules for column in rule.same + rule.different))
    require_columns(background.catalog_columns, columns, f"NAP (nap.rank is {design.nap_rank})")
    drawn = background.draw(design.nap.sessions, "nap.sessions")
    numbers = {}
    for column in columns:
        refuse(drawn, pl.col(column).is_null(), f"nap.pairs needs the {column} of these sessions", "session")
        value = pl.col(column) if column == "speaker" else text_of(column)
        numbers[f"_{column}"] = pl.col("session").min().over(value).rank("dense")
    paired = drawn.select("session", **numbers).filter(pl.any_horizontal(_group_size(rule.same) > 1 for rule in rules))

    groups = (paired.select((1 / _group_size(rule.same)).sum()).item() for rule in rules if rule.weight > 0)
    max_rank = sum(len(paired) - round(count or 0) for count in groups)
    reason = "one for each session of a speaker (or other group of nap.pairs) after their first"
    background.require_rank("nap.rank", design.nap_rank, max_rank, reason, width - 1)
    return paired


def _group_size(same: Collection[str]) -> pl.Expr:
    return pl.len().over(pl.col("session").is_null(), *(f"_{name}" for name in same))


def train_nap(training: Training, extractor: Extractor, paired: pl.DataFrame) -> Digest:
    """Find the directions of nuisance in the plain space, from the sessions that `select_pairs` drew."""
    on, design = training.on, training.design
    rank, seed = design.nap_rank, design.seed
    statistics = extractor.extract(on, training.sessions, paired["session"].to_list())
    table = pl.DataFrame({"session": ids_of(statistics)}).join(paired, on="session", maintain_order="left")
    columns = {column.name.removeprefix("_"): column.to_numpy() for column in table.drop("session")}
    pairs = PairWeights.of(design.nap.pairs, columns, len(table))
    space = write_space(training, extractor.encoding)
    size = extractor.width(design, training.sessions.features.outside_width)
    whole = 4 * size * len(table) <= _MAX_WHOLE_BYTES
    tasks = runs(statistics, lambda piece: len(piece.ids), *_TASK_SESSIONS, _TASKS)
    firsts = accumulate((len(ids_of(task)) for task in tasks), initial=0)
    stripes = [_Stripe(on.store, task, space, first) for task, first in zip(tasks, firsts, strict=False)]
    index = on.index(statistics)

    def search(bar: Bar) -> Any:
        if whole:
            return on.submit(partial(_search_whole, _Stripe(on.store, statistics, space, 0), size, pairs, rank, seed))
        state = on.submit(partial(Search.start, pairs, rank, seed))
        while not on.fetch(on.submit(partial(getattr, state, "finished"))):
            weights = on.submit(partial(getattr, state, "weights"))
            total = on.reduce((partial(_weighted_sum, stripe, weights) for stripe in stripes), bar.advance_short_of_end)
            block = on.submit(partial(Search.orthonormalise, state, total), once=True)
            coordinates = on.reduce((partial(_project, stripe, block) for stripe in stripes), bar.advance_short_of_end)
            state = on.submit(partial(_extend, state, total, block, coordinates))
        return state

    def job(bar: Bar) -> Job:
        found = derived(lambda: search(bar))
        return find_nuisance(statistics=index, pairs=pairs, space=space, rank=rank, seed=seed, search=found)

    return on.fit("NAP", 1 if whole else 2 * _USUAL_ROUNDS * len(tasks), job)


def _memory(sizes: Sizes) -> float:
    rank, vector = sizes.design.nap_rank, 4 * sizes.elements
    whole = min(_MAX_WHOLE_BYTES, vector * sizes.background * (1 + len(sizes.design.variants)))
    return 28 * (rank + 8) * vector + 2 * sizes.block_bytes + whole if rank else 0


_COST = Cost(
    rows="statistics",
    seconds=lambda work: work.rows * _USUAL_ROUNDS * work.sizes.point_seconds,
    memory=_memory,
    dimensions=lambda work: {"rank": work.arguments["rank"]},
)


@op(kinds.NAP, _COST, version=3)
def find_nuisance(
    _store: Store, *, statistics: Digest, pairs: PairWeights, space: Digest, rank: int, seed: int, search: Search
) -> Output:
    if not search.settled:
        raise SupervoxError("The search for NAP's directions did not settle. Give weight -1 to fewer pairs")
    directions, eigenvalues = search.solution()
    if len(directions) < rank:
        raise SupervoxError(
            f"nap.rank is {rank}, but its pairs of sessions give only {len(directions)} directions of nuisance. "
            "Lower it, give weight -1 to fewer pairs, or look for copies among the background's audio"
        )
    return Output({"direction": directions, "eigenvalue": eigenvalues})


@dataclass(frozen=True)
class _Stripe:
    """Consecutive rows of the matrix of vectors, which are made a block at a time."""

    store: Store
    statistics: Parts
    space: Digest
    first: int

    def __iter__(self) -> Iterator[tuple[slice, Array]]:
        first = self.first
        for vectors in map(load_space(self.store, self.space).vectors, Blocks(self.store, self.statistics)):
            yield slice(first, first + len(vectors)), vectors
            first += len(vectors)


def _search_whole(stripe: _Stripe, size: int, pairs: PairWeights, rank: int, seed: int) -> Search:
    vectors = np.empty((len(ids_of(stripe.statistics)), size), np.float32)
    for span, block in stripe:
        vectors[span] = block
    return search_whole(vectors, pairs, rank, seed)


def _weighted_sum(stripe: _Stripe, weights: Array) -> Array:
    return sum((devices.product(weights[span].T, vectors) for span, vectors in stripe), np.zeros(()))


def _project(stripe: _Stripe, block: Array) -> list[Array]:
    """The result is a list, so that the reduction joins instead of adding."""
    return [devices.product(vectors, block.T) for _, vectors in stripe]


def _extend(search: Search, image: Array, block: Array, coordinates: list[Array]) -> Search:
    return search.extend(image, block, np.concatenate(coordinates))
