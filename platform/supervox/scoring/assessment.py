"""All the figures for one set of trials, with a bootstrap over speakers, from chunks of trials.

Trials of one speaker are not independent, so the bootstrap resamples speakers. It works on each
speaker's counts in a few hundred score bins, so its cost does not grow with the trials.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from supervox.arrays import Array
from supervox.scoring.metrics import DetectionCost, Roc, cllr_terms, count_under

MAX_GROUPS = 2048
"""More speakers than this are resampled in groups, which estimates the same variance."""

_BOOTSTRAP_SAMPLES = 1000
_QUANTILES = 256
_HISTOGRAM_BINS = 400
_NONTARGETS_BY_MODEL, _TARGETS, _NONTARGETS_BY_TEST = range(3)


class ScoredTrials(NamedTuple):
    scores: Array
    is_target: Array
    model_group: Array  # the speaker, as a number under `groups`
    test_group: Array  # the test's speaker, or `groups` itself where unknown


@dataclass(frozen=True, eq=False)
class Assessment:
    counts: tuple[int, int]  # non-targets, targets
    figures: dict[str, float]
    bootstrap_samples: dict[str, Array]
    """This holds each figure in each bootstrap sample. The same trials get the same samples."""
    roc: Roc
    points: dict[str, tuple[float, float]]  # operating points, as (false alarms, misses)
    histogram: tuple[Array, Array]  # edges, and counts of shape (2, bins)
    speakers: int

    def interval(self, name: str) -> list[float] | None:
        return interval(self.bootstrap_samples[name]) if self.speakers > 1 else None


def interval(samples: Array) -> list[float]:
    """Return the 95% percentile confidence interval of bootstrap samples."""
    return [float(end) for end in np.percentile(samples, [2.5, 97.5])]


type Total = Callable[[Callable[[ScoredTrials], Any]], Any]
"""This adds up a function's results over all chunks of the trials, wherever those are."""


def serial_total(chunks: Callable[[], Iterable[ScoredTrials]]) -> Total:
    return lambda measure: reduce(operator.add, map(measure, chunks()))


def assess(total: Total, groups: int, cost: DetectionCost, *, calibrated: bool) -> Assessment:
    """Compute EER, DCF and Cllr with their bootstrap, in three passes that keep only target scores and counts."""
    targets, spans = (np.concatenate(parts) for parts in zip(*total(_targets_and_span), strict=True))
    levels, ties = np.unique(targets, return_counts=True)
    roc = Roc.from_ranks(levels, ties, total(partial(_nontargets_under, levels)))
    best = roc.costs(cost).argmin()
    quantiles = np.quantile(targets, np.linspace(0, 1, _QUANTILES), method="lower")
    edges = np.unique(np.r_[quantiles, roc.edges[max(best - 1, 0) : best], cost.threshold])
    decision = 1 + int(np.searchsorted(edges, cost.threshold))
    uniform = np.histogram_bin_edges(spans, _HISTOGRAM_BINS)
    counted: _Counts = total(partial(_count, groups, edges, uniform))

    def figures(curve: Roc, nontargets: Array, targets: Array) -> dict[str, Array]:
        hull = curve.hull()
        found = {"eer": hull.equal_error_rate(), "min_dcf": curve.costs(cost).min(-1), "min_cllr": hull.cllr()}
        if calibrated:
            found["act_dcf"] = _binned(edges, nontargets, targets).costs(cost)[..., decision]
            found["cllr"] = np.mean([table[..., -1] / table[..., :-1].sum(-1) for table in (targets, nontargets)], 0)
        return found

    totals = counted.tables[[_NONTARGETS_BY_MODEL, _TARGETS]].sum(1)
    samples = _bootstrap(counted.tables)
    points = {"min_dcf": (roc.false_alarms[best], roc.misses[best])}
    if calibrated:
        binned = _binned(edges, *totals)
        points["act_dcf"] = binned.false_alarms[decision], binned.misses[decision]
    return Assessment(
        counts=(int(counted.histogram[0].sum()), len(targets)),
        figures={name: float(value) for name, value in figures(roc, *totals).items()},
        bootstrap_samples=figures(_binned(edges, *samples), *samples),
        roc=roc,
        points=points,
        histogram=(uniform, counted.histogram),
        speakers=int(counted.tables[_TARGETS].any(1).sum()),
    )


def _targets_and_span(chunk: ScoredTrials) -> list[tuple[Array, Array]]:
    ends = [chunk.scores.argmin(), chunk.scores.argmax()] if len(chunk.scores) else []
    return [(chunk.scores[chunk.is_target], chunk.scores[ends])]


def _nontargets_under(levels: Array, chunk: ScoredTrials) -> Array:
    return count_under(levels, chunk.scores[~chunk.is_target])


@dataclass(frozen=True, eq=False)
class _Counts:
    tables: Array
    """The shape is (3, groups + 1, bins + 1). The last row is for unknown speakers, and the last column for Cllr."""
    histogram: Array

    def __add__(self, other: "_Counts") -> "_Counts":
        return _Counts(self.tables + other.tables, self.histogram + other.histogram)


def _count(groups: int, edges: Array, uniform: Array, chunk: ScoredTrials) -> _Counts:
    counts = _Counts(np.zeros((3, groups + 1, len(edges) + 2)), np.zeros((2, _HISTOGRAM_BINS), np.int64))
    for is_target, histogram in zip((False, True), counts.histogram, strict=True):
        chosen = chunk.is_target == is_target
        scores = chunk.scores[chosen]
        histogram[:] = np.histogram(scores, _HISTOGRAM_BINS, (uniform[0], uniform[-1]))[0]
        bins = np.searchsorted(edges, scores, "right")
        bits = cllr_terms(scores if is_target else -scores)
        for number in [_TARGETS] if is_target else [_NONTARGETS_BY_MODEL, _NONTARGETS_BY_TEST]:
            table = counts.tables[number]
            rows = (chunk.test_group if number == _NONTARGETS_BY_TEST else chunk.model_group)[chosen]
            table += np.bincount(rows * table.shape[1] + bins, minlength=table.size).reshape(table.shape)
            table[:, -1] += np.bincount(rows, bits, len(table))
    return counts


def _binned(edges: Array, nontargets: Array, targets: Array) -> Roc:
    return Roc.from_counts(edges, targets[..., :-1], nontargets[..., :-1])


def _bootstrap(tables: Array) -> Array:
    """Resample speakers, for non-target and target counts (2, samples, bins + 1). Samples need both classes."""
    present = np.flatnonzero(tables[:, :-1, :-1].any((0, 2)))
    weights = np.zeros((_BOOTSTRAP_SAMPLES, tables.shape[1]))
    chances = np.full(len(present), 1 / len(present))
    weights[:, present] = np.random.default_rng(0).multinomial(len(present), chances, _BOOTSTRAP_SAMPLES)
    weights[:, -1] = 1
    by_model, targets, by_test = weights @ tables
    # A non-target has two speakers. Their effects multiply, bin by bin.
    counts = np.array([by_model * by_test / np.maximum(tables[_NONTARGETS_BY_MODEL].sum(0), 1e-300), targets])
    # Should the models' and the tests' counts share no bin, the models' stand alone.
    counts[0] = np.where(counts[0, :, :-1].any(1, keepdims=True), counts[0], by_model)
    return np.asarray(counts[:, counts[..., :-1].any(2).all(0)])
