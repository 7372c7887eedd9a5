"""All the figures for one set of trials, with a bootstrap over speakers, in two passes over chunks.

Trials of one speaker are not independent, so the bootstrap redraws speakers. It works on each
speaker's counts in a few hundred score bins, so its cost does not grow with the trials.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from supervox.arrays import Array
from supervox.scoring.metrics import Cost, Hull, Roc, surprise

MOST_GROUPS = 2048
"""More speakers are redrawn in groups, which estimates the same variance."""

_REDRAWS = 1000
_QUANTILES = 256
_HISTOGRAM_BINS = 400


class Trials(NamedTuple):
    scores: Array
    is_target: Array
    model_group: Array  # the speaker, as a number under `groups`
    test_group: Array  # likewise, or `groups` itself where unknown


@dataclass(frozen=True, eq=False)
class Assessment:
    counts: tuple[int, int]  # non-targets, targets
    figures: dict[str, float]
    redrawn: dict[str, Array]
    """Each figure in each redraw; NaN where a class was left empty. The same trials get the same redraws."""
    roc: Roc
    points: dict[str, tuple[float, float]]  # operating points, as (false alarms, misses)
    histogram: tuple[Array, Array]  # edges, and counts of shape (2, bins)
    speakers: int

    def interval(self, name: str) -> list[float] | None:
        return interval(self.redrawn[name]) if self.speakers > 1 else None


def interval(redrawn: Array) -> list[float]:
    """The central 95%."""
    return [float(end) for end in np.nanpercentile(redrawn, [2.5, 97.5])]


def assess(chunks: Callable[[], Iterable[Trials]], groups: int, cost: Cost, *, calibrated: bool) -> Assessment:
    targets = np.concatenate([chunk.scores[chunk.is_target] for chunk in chunks()])
    roc = Roc.of(targets, (chunk.scores[~chunk.is_target] for chunk in chunks()))
    hull = roc.hull()
    # With the hull's corners among the edges, the counts give the exact figures.
    edges = np.unique(
        np.r_[
            hull.thresholds[1:-1], np.quantile(targets, np.linspace(0, 1, _QUANTILES), method="lower"), cost.threshold
        ]
    )
    spans = np.array([(chunk.scores.min(), chunk.scores.max()) for chunk in chunks() if len(chunk.scores)])
    uniform = np.histogram_bin_edges(spans, _HISTOGRAM_BINS)
    histogram = np.zeros((2, _HISTOGRAM_BINS), np.int64)
    tables = np.zeros((3, groups + 1, len(edges) + 2))  # non-targets by model, targets, non-targets by test
    for chunk in chunks():
        for label, sides in ((False, {0: chunk.model_group, 2: chunk.test_group}), (True, {1: chunk.model_group})):
            chosen = chunk.is_target == label
            scores = chunk.scores[chosen]
            histogram[int(label)] += np.histogram(scores, _HISTOGRAM_BINS, (uniform[0], uniform[-1]))[0]
            bins, bits = np.searchsorted(edges, scores, "right"), surprise(scores if label else -scores)
            for table, group in sides.items():
                _count(tables[table], group[chosen], bins, bits)

    def figures(nontargets: Array, targets: Array) -> dict[str, float]:
        binned = Roc.from_counts(edges, targets[:-1], nontargets[:-1])
        found = _discrimination(binned.hull(), cost)
        if calibrated:
            found["act_dcf"] = float(cost.normalised(binned.misses, binned.false_alarms)[decision])
            found["cllr"] = float(sum(each[-1] / each[:-1].sum() for each in (targets, nontargets)) / 2)
        return found

    decision = 1 + int(np.searchsorted(edges, cost.threshold))
    totals = tables.sum(1)
    exact = figures(totals[0], totals[1]) | _discrimination(hull, cost)
    redraws = [figures(*each) if all(side[:-1].any() for side in each) else {} for each in _redraw(tables)]
    best, binned = (
        cost.normalised(hull.misses, hull.false_alarms).argmin(),
        Roc.from_counts(edges, totals[1, :-1], totals[0, :-1]),
    )
    points = {"min_dcf": (hull.false_alarms[best], hull.misses[best])}
    if calibrated:
        points["act_dcf"] = binned.false_alarms[decision], binned.misses[decision]
    return Assessment(
        counts=(int(histogram[0].sum()), len(targets)),
        figures=exact,
        redrawn={name: np.array([each.get(name, np.nan) for each in redraws]) for name in exact},
        roc=roc,
        points=points,
        histogram=(uniform, histogram),
        speakers=int(tables[1].any(1).sum()),
    )


def _discrimination(hull: Hull, cost: Cost) -> dict[str, float]:
    return {"eer": hull.equal_error_rate(), "min_dcf": hull.minimum_cost(cost), "min_cllr": hull.minimum_cllr()}


def _count(table: Array, groups: Array, bins: Array, bits: Array) -> None:
    """Add trials to a table of (groups, bins and a last column for their sum of Cllr)."""
    table += np.bincount(groups * table.shape[1] + bins, minlength=table.size).reshape(table.shape)
    table[:, -1] += np.bincount(groups, bits, len(table))


def _redraw(tables: Array) -> Iterable[tuple[Array, Array]]:
    """Counts of non-targets and targets with the speakers drawn anew, with replacement."""
    present = np.flatnonzero(tables[:, :-1, :-1].any((0, 2)))
    weights = np.zeros((_REDRAWS, tables.shape[1]))
    weights[:, present] = np.random.default_rng(0).multinomial(
        len(present), np.full(len(present), 1 / len(present)), _REDRAWS
    )
    weights[:, -1] = 1
    by_model, targets, by_test = weights @ tables
    # A non-target has two speakers. Their effects multiply, bin by bin.
    return zip(by_model * by_test / np.maximum(tables[0].sum(0), 1e-300), targets, strict=True)
