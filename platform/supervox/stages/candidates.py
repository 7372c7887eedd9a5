"""From tiles of scores to each probe's best candidates."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from supervox.stages.batching import PART_ROWS, cut
from supervox.stages.job import Output, stage
from supervox.stages.runner import Runner
from supervox.stages.scores import Tile
from supervox.store.kinds import CANDIDATES
from supervox.store.parts import Parts
from supervox.store.store import Digest, Store


def rank_candidates(runner: Runner, tiles: Sequence[Tile], probes: Sequence[str], most: int) -> Parts:
    batches = cut(sorted(probes), "probe:{}".format, lambda _: 1, 4 * PART_ROWS)
    batch_of = {probe: at for at, batch in enumerate(batches) for probe in batch}
    sources = defaultdict(list)
    for tile in tiles:
        for at in {batch_of[probe] for probe in tile.tests}:
            sources[at].append(tile.scores)
    jobs = [rank(tiles=sources[at], probes=batch, most=most) for at, batch in enumerate(batches)]
    return runner.map_rows("candidates", jobs, batches)


@stage(CANDIDATES)
def rank(store: Store, *, tiles: list[Digest], probes: tuple[str, ...], most: int) -> Output:
    """Equal scores go by the model's id. A probe's own score is its best, or the concentration of its sparse code."""
    shape, row_of = (len(probes), most), {probe: row for row, probe in enumerate(probes)}
    best = np.full(shape, "", object), np.full(shape, -np.inf, np.float32), np.zeros(shape, np.float32)
    for digest in tiles:
        tile, concentration = store.read(digest), store.header(digest).summary.get("concentration")
        rows = np.array([row_of.get(probe, -1) for probe in tile["session"].tolist()])
        rows, scores = rows[wanted := rows >= 0], tile["score"].T[wanted]
        leaders = np.argsort(-scores, kind="stable")[:, :most]
        scores = np.take_along_axis(scores, leaders, 1)
        sureness = np.broadcast_to(np.array(concentration)[wanted, None], scores.shape) if concentration else scores
        found = tile["model"].astype(object)[leaders], scores, sureness
        both = [np.hstack([old[rows], new]) for old, new in zip(best, found, strict=True)]
        order = np.lexsort((both[0].astype(str), -both[1]))[:, :most]
        for kept, values in zip(best, both, strict=True):
            kept[rows] = np.take_along_axis(values, order, 1)
    models, scores, sureness = best
    return Output({"session": probes, "candidate": models, "candidate_score": scores, "score": sureness[:, 0]})
