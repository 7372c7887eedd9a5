"""The ROC or DET curve, EER, detection cost (DCF) and Cllr. Non-target scores come in chunks, and are only counted."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import xlogy

from supervox.arrays import Array
from supervox.errors import SupervoxError, listing


@dataclass(frozen=True)
class DetectionCost:
    name: str
    miss: float
    false_alarm: float
    target_prior: float

    @classmethod
    def named(cls, text: str) -> "DetectionCost":
        """Parse a name from `COSTS`, or "MISS,FALSE_ALARM,PRIOR"."""
        if (name := text.strip().lower()) in COSTS:
            return COSTS[name]
        try:
            miss, false_alarm, prior = map(float, text.split(","))
        except ValueError:
            miss = false_alarm = prior = 0
        if not (0 < miss < np.inf and 0 < false_alarm < np.inf and 0 < prior < 1):
            raise SupervoxError(
                f"Unknown cost {text!r}. Use {listing(COSTS)}, or MISS,FALSE_ALARM,PRIOR as in 10,1,0.01"
            )
        return cls(text, miss, false_alarm, prior)

    @property
    def threshold(self) -> float:
        """Return the Bayes threshold: the log-likelihood ratio from which accepting is the cheaper decision."""
        return float(np.log(self.false_alarm * (1 - self.target_prior) / (self.miss * self.target_prior)))

    def normalised(self, misses: Array, false_alarms: Array) -> Array:
        """Return the DCF of error rates, where 1 is that of the better of always and never accepting."""
        per_miss = self.miss * self.target_prior
        per_false_alarm = self.false_alarm * (1 - self.target_prior)
        return (per_miss * misses + per_false_alarm * false_alarms) / min(per_miss, per_false_alarm)


SRE08 = DetectionCost("sre08", miss=10, false_alarm=1, target_prior=0.01)
COSTS = {
    cost.name: cost for cost in (SRE08, DetectionCost("sre10", 1, 1, 0.001), DetectionCost("voxceleb", 1, 1, 0.01))
}


@dataclass(frozen=True, eq=False)
class Roc:
    """Each class's share of its trials in each bin of scores. Leading axes hold several curves at once."""

    edges: Array  # a bin runs from one edge to just under the next; the first and last are open
    targets: Array  # (..., edges + 1)
    nontargets: Array

    @classmethod
    def of(cls, targets: Array, nontargets: Iterable[Array]) -> Self:
        """Put an edge at each distinct target score. No other threshold can be best, and none parts equal scores."""
        levels, ties = np.unique(targets, return_counts=True)
        return cls.from_ranks(levels, ties, sum((count_under(levels, chunk) for chunk in nontargets), np.zeros(1, int)))

    @classmethod
    def from_ranks(cls, levels: Array, ties: Array, under: Array) -> Self:
        """Build the curve from the distinct target scores, how often each occurs, and `count_under` them."""
        if not (len(levels) and under[-1]):
            raise ValueError("error rates need both target and non-target scores")
        return cls.from_counts(levels, np.r_[0, ties], np.diff(under, prepend=0))

    @classmethod
    def from_counts(cls, edges: Array, targets: Array, nontargets: Array) -> Self:
        return cls(edges, *(counts / counts.sum(-1, keepdims=True) for counts in (targets, nontargets)))

    @cached_property
    def misses(self) -> Array:
        """Return the miss rates when accepting every trial, then those from each edge up, then none."""
        return _running_total(self.targets)

    @cached_property
    def false_alarms(self) -> Array:
        return _running_total(self.nontargets[..., ::-1])[..., ::-1]

    def hull(self) -> Self:
        """Return the ROC convex hull (ROCCH) by pool adjacent violators (PAV): bins out of order share one ratio."""
        weights = np.maximum(self.targets + self.nontargets, 1e-200)
        # Each curve is lifted above the one before, so that one regression serves them all.
        lift = 2 * np.arange(weights[..., 0].size).reshape(*weights.shape[:-1], 1)
        fitted = isotonic_regression((self.targets / weights + lift).ravel(), weights=weights.ravel()).x
        shares = np.clip(fitted.reshape(weights.shape) - lift, 0, 1)
        return type(self)(self.edges, weights * shares, weights * (1 - shares))

    def equal_error_rate(self) -> Array:
        gaps = self.misses - self.false_alarms
        around = (gaps < 0).sum(-1, keepdims=True) + np.array([-1, 0])
        (under, over), (low, high) = (
            np.moveaxis(np.take_along_axis(rates, around, -1), -1, 0) for rates in (gaps, self.misses)
        )
        return np.asarray(low + (high - low) * under / (under - over))

    def equal_error_threshold(self) -> float:
        return float(np.r_[-np.inf, self.edges, np.inf][abs(self.misses - self.false_alarms).argmin()])

    def costs(self, cost: DetectionCost) -> Array:
        return cost.normalised(self.misses, self.false_alarms)

    def cllr(self) -> Array:
        """Return Cllr with each bin scored by its own likelihood ratio. On the hull, that is minCllr."""
        shares = np.array([self.targets, self.nontargets])
        return np.asarray(abs(xlogy(shares, shares / np.maximum(shares.sum(0), 1e-300)).sum((0, -1))) / np.log(4))


def count_under(levels: Array, scores: Array) -> Array:
    """Count the scores under each of the sorted levels, and then all of them, as (levels + 1,)."""
    if not (np.isfinite(scores).all() and np.isfinite(levels).all()):
        raise ValueError("a score is NaN or infinite")
    return np.append(np.searchsorted(np.sort(scores), levels), len(scores))


def _running_total(shares: Array) -> Array:
    return np.minimum(np.cumulative_sum(shares, axis=-1, include_initial=True), 1)


def cllr_terms(log_ratios: Array) -> Array:
    """Return each target's part in Cllr, in bits. For non-targets, negate the ratios.

    SciPy's `log_expit` takes 5 times as long.
    """
    return np.asarray((np.log1p(np.exp(-abs(log_ratios))) - np.minimum(log_ratios, 0)) / np.log(2))
