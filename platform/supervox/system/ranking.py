"""From tiles of scores to each probe's best candidates."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from supervox.arrays import Array, concatenate
from supervox.engine import PART_ROWS, Engine, Output, Tile, op
from supervox.scoring.gender import cross_gender_penalties
from supervox.store import Blocks, Digest, Store, kinds
from supervox.system.table import Table


class Ranking(NamedTuple):
    """It has a row for each probe."""

    candidates: Array  # (probes, top): the likeliest models' ids, best first
    candidate_scores: Array
    detection_scores: Array  # (probes,): higher where the speaker is more surely enrolled


def rank_candidates(on: Engine, tiles: Sequence[Tile], gallery: Table, probes: Table, top: int) -> Ranking:
    """Rank the gallery's models for each probe. A pair whose `gender_llrs` clearly disagree is penalised."""
    model_llrs, probe_llrs = gallery.gender_llr_of, probes.gender_llr_of
    batches = on.cut(probes.ids, "probe:{}".format, lambda _: 1, 4 * PART_ROWS)
    batch_of = {probe: at for at, batch in enumerate(batches) for probe in batch}
    sources = defaultdict(list)
    for tile in tiles:
        for at in {batch_of[probe] for probe in tile.tests}:
            sources[at].append(tile.scores)
    most = min(top, len(gallery.ids))
    jobs = [
        rank(
            tiles=sources[at], probes=batch, gaps=[probe_llrs[name] for name in batch], model_gaps=model_llrs, most=most
        )
        for at, batch in enumerate(batches)
    ]
    parts = on.run_parts("candidates", jobs, batches)
    on.name_table("candidates", parts)
    rows = concatenate(Blocks(on.store, parts))
    return Ranking(rows["candidate"], rows["candidate_score"], rows["score"])


@op(kinds.CANDIDATES)
def rank(
    store: Store,
    *,
    tiles: list[Digest],
    probes: tuple[str, ...],
    gaps: list[float],
    model_gaps: dict[str, float],
    most: int,
) -> Output:
    """Equal scores go by the model's id. A probe's detection score is its best, or its sparse code's concentration."""
    shape = len(probes), most
    best = Ranking(np.full(shape, "", object), np.full(shape, -np.inf, np.float32), np.zeros(shape, np.float32))
    row_of = {probe: row for row, probe in enumerate(probes)}
    for digest in tiles:
        tile = store.read(digest)
        rows = np.array([row_of.get(probe, -1) for probe in tile["session"].tolist()])
        wanted = rows >= 0
        rows = rows[wanted]
        model_llrs = list(map(model_gaps.get, tile["model"].tolist())) if any(gaps) else [0.0]
        penalties = cross_gender_penalties(np.array(gaps)[rows], np.array(model_llrs))
        scores = tile["score"].T[wanted] - penalties
        concentration = store.header(digest).summary.get("concentration")
        detection = np.array(concentration, np.float32)[wanted, None] - penalties if concentration else scores

        leaders = scores.argmax(1, keepdims=True) if most == 1 else np.argsort(-scores, kind="stable")[:, :most]
        values = (np.take_along_axis(matrix, leaders, 1) for matrix in np.broadcast_arrays(scores, detection))
        found = tile["model"][leaders].astype(object), *values
        both = Ranking(*(np.hstack([kept[rows], new]) for kept, new in zip(best, found, strict=True)))
        order = np.lexsort((both.candidates.astype(str), -both.candidate_scores))[:, :most]
        for kept, merged in zip(best, both, strict=True):
            kept[rows] = np.take_along_axis(merged, order, 1)
    arrays = {"candidate": best.candidates, "candidate_score": best.candidate_scores}
    return Output({"session": probes, **arrays, "score": best.detection_scores[:, 0]})
