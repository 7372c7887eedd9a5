"""From tiles of scores to each probe's best candidates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from supervox.stages.batching import PART_ROWS, cut
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_ubm
from supervox.stages.runner import Runner
from supervox.stages.scores import Tile
from supervox.storage.overlap import overlapped
from supervox.store.kinds import CANDIDATES, GENDER_GAPS
from supervox.store.parts import Parts, Piece, ids_of
from supervox.store.store import Digest, Store
from supervox.systems.genders import gender_gap, handicaps


def measure_genders(runner: Runner, features: Parts, female: Digest, male: Digest) -> dict[str, float]:
    parts = runner.map("genders", [compare_genders(female=female, male=male, features=piece) for piece in features])
    gaps = (gap for found in overlapped(runner.store.read, parts) for gap in found["gap"].tolist())
    return dict(zip(ids_of(features), gaps, strict=True))


def rank_candidates(
    runner: Runner, tiles: Sequence[Tile], gaps: Mapping[str, float], model_gaps: dict[str, float], most: int
) -> Parts:
    """`gaps` holds every probe's `gender_gap`, and `model_gaps` every model's."""
    batches = cut(sorted(gaps), "probe:{}".format, lambda _: 1, 4 * PART_ROWS)
    batch_of = {probe: at for at, batch in enumerate(batches) for probe in batch}
    sources = defaultdict(list)
    for tile in tiles:
        for at in {batch_of[probe] for probe in tile.tests}:
            sources[at].append(tile.scores)
    jobs = [
        rank(tiles=sources[at], probes=batch, gaps=[gaps[each] for each in batch], model_gaps=model_gaps, most=most)
        for at, batch in enumerate(batches)
    ]
    return runner.map_rows("candidates", jobs, batches)


@stage(GENDER_GAPS)
def compare_genders(store: Store, *, female: Digest, male: Digest, features: Piece) -> Output:
    ubms = {"f": load_ubm(store, female), "m": load_ubm(store, male)}
    return Output(
        {"session": features.ids, "gap": [gender_gap(ubms, each) for each in features.rows(store)["features"]]}
    )


@stage(CANDIDATES)
def rank(
    store: Store,
    *,
    tiles: list[Digest],
    probes: tuple[str, ...],
    gaps: list[float],
    model_gaps: dict[str, float],
    most: int,
) -> Output:
    """Equal scores go by the model's id. A probe's own score is its best, or the concentration of its sparse code."""
    shape, row_of = (len(probes), most), {probe: row for row, probe in enumerate(probes)}
    best = np.full(shape, "", object), np.full(shape, -np.inf, np.float32), np.zeros(shape, np.float32)
    for digest in tiles:
        tile, concentration = store.read(digest), store.header(digest).summary.get("concentration")
        rows = np.array([row_of.get(probe, -1) for probe in tile["session"].tolist()])
        rows, models = rows[wanted := rows >= 0], tile["model"].astype(object)
        lost = handicaps(np.array([model_gaps[model] for model in models]), np.array(gaps)[rows]).T
        scores = tile["score"].T[wanted] - lost
        sureness = np.array(concentration, np.float32)[wanted, None] - lost if concentration else scores
        leaders = np.argsort(-scores, kind="stable")[:, :most]
        found = models[leaders], *(np.take_along_axis(each, leaders, 1) for each in (scores, sureness))
        both = [np.hstack([old[rows], new]) for old, new in zip(best, found, strict=True)]
        order = np.lexsort((both[0].astype(str), -both[1]))[:, :most]
        for kept, values in zip(best, both, strict=True):
            kept[rows] = np.take_along_axis(values, order, 1)
    models, scores, sureness = best
    return Output({"session": probes, "candidate": models, "candidate_score": scores, "score": sureness[:, 0]})
