"""Detection error rates and costs. Non-target scores come in chunks, and are only counted."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import xlogy

from supervox.arrays import Array
from supervox.errors import SupervoxError, listing


@dataclass(frozen=True)
class Cost:
    name: str
    miss: float
    false_alarm: float
    target_prior: float

    @classmethod
    def named(cls, text: str) -> "Cost":
        """A name from `COSTS`, or "MISS,FALSE_ALARM,PRIOR"."""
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
        """The log-likelihood ratio from which accepting is the cheaper decision."""
        return float(np.log(self.false_alarm * (1 - self.target_prior) / (self.miss * self.target_prior)))

    def normalised(self, misses: Array, false_alarms: Array) -> Array:
        """The cost of error rates, where 1 is that of the better of always and never accepting."""
        per_miss = self.miss * self.target_prior
        per_false_alarm = self.false_alarm * (1 - self.target_prior)
        return (per_miss * misses + per_false_alarm * false_alarms) / min(per_miss, per_false_alarm)


SRE08 = Cost("sre08", miss=10, false_alarm=1, target_prior=0.01)
COSTS = {cost.name: cost for cost in (SRE08, Cost("sre10", 1, 1, 0.001), Cost("voxceleb", 1, 1, 0.01))}


@dataclass(frozen=True, eq=False)
class Roc:
    """Error rates of accepting from each threshold up, from accepting every trial to accepting none."""

    thresholds: Array
    misses: Array
    false_alarms: Array

    @classmethod
    def of(cls, targets: Array, nontargets: Iterable[Array]) -> Self:
        """With a threshold at each distinct target score: no other can be best, and none parts equal scores."""
        levels, ties = np.unique(targets, return_counts=True)
        under = np.zeros(len(levels) + 1, np.int64)
        for chunk in nontargets:
            under += np.searchsorted(np.sort(chunk), np.r_[levels, np.inf])
            if not np.isfinite(chunk).all() or not np.isfinite(levels).all():
                raise ValueError("a score is NaN or infinite")
        if not (len(levels) and under[-1]):
            raise ValueError("error rates need both target and non-target scores")
        return cls.from_counts(levels, np.r_[0, ties], np.diff(under, prepend=0))

    @classmethod
    def from_counts(cls, edges: Array, targets: Array, nontargets: Array) -> Self:
        """From the weight of each class under the first edge, and from each edge to the next."""
        missed, rejected = (np.r_[0, np.cumsum(counts)] for counts in (targets, nontargets))
        return cls(np.r_[-np.inf, edges, np.inf], missed / missed[-1], 1 - rejected / rejected[-1])

    def hull(self) -> "Hull":
        targets, nontargets = np.diff(self.misses), -np.diff(self.false_alarms)
        filled = np.flatnonzero(targets + nontargets > 0)
        weights = (targets + nontargets)[filled]
        blocks = isotonic_regression(targets[filled] / weights, weights=weights).blocks
        corners = np.r_[filled, len(targets)][blocks]
        return Hull(self.thresholds[corners], self.misses[corners], self.false_alarms[corners])

    def equal_error_threshold(self) -> float:
        return float(self.thresholds[abs(self.misses - self.false_alarms).argmin()])


class Hull(Roc):
    """The corners of a ROC's convex hull."""

    def equal_error_rate(self) -> float:
        return float(np.interp(0, self.misses - self.false_alarms, self.misses))

    def minimum_cost(self, cost: Cost) -> float:
        return float(cost.normalised(self.misses, self.false_alarms).min())

    def minimum_cllr(self) -> float:
        """The Cllr of the best order-keeping calibration, which gives each edge one likelihood ratio."""
        shares = np.array([np.diff(self.misses), -np.diff(self.false_alarms)])
        return float(abs(xlogy(shares, shares / shares.sum(0)).sum()) / np.log(4))


def surprise(log_ratios: Array) -> Array:
    """Each target's part in Cllr, in bits. For non-targets, negate the ratios."""
    return np.asarray((np.log1p(np.exp(-abs(log_ratios))) - np.minimum(log_ratios, 0)) / np.log(2))
