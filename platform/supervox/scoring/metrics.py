"""Detection error rates, from the convex hull of the ROC."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from supervox.arrays import Array


@dataclass(frozen=True)
class Cost:
    name: str
    miss: float
    false_alarm: float
    target_prior: float

    def normalised(self, misses: Array, false_alarms: Array) -> Array:
        """The cost of error rates, where 1 is that of the better of always and never accepting."""
        per_miss = self.miss * self.target_prior
        per_false_alarm = self.false_alarm * (1 - self.target_prior)
        return (per_miss * misses + per_false_alarm * false_alarms) / min(per_miss, per_false_alarm)


SRE08 = Cost("sre08", miss=10, false_alarm=1, target_prior=0.01)


@dataclass(frozen=True, eq=False)
class Hull:
    """The corners of the ROC's convex hull, from accepting every trial to accepting none."""

    misses: Array
    false_alarms: Array

    @classmethod
    def of(cls, targets: Array, nontargets: Array) -> "Hull":
        if not (len(targets) and len(nontargets)):
            raise ValueError("error rates need both target and non-target scores")
        levels, ties = np.unique(targets, return_counts=True)
        ordered = np.sort(nontargets)
        if np.isnan(levels[-1]) or np.isnan(ordered[-1]):
            raise ValueError("a score is NaN")
        # Bins alternate: under a target score, then equal to it. No threshold parts equal scores.
        edges = np.stack([np.searchsorted(ordered, levels, side) for side in ("left", "right")], 1)
        nontarget_counts = np.diff(edges.ravel(), prepend=0, append=len(ordered))
        target_counts = np.zeros_like(nontarget_counts)
        target_counts[1::2] = ties
        filled = (target_counts + nontarget_counts) > 0
        counts = np.stack([target_counts[filled], nontarget_counts[filled]])
        corners = isotonic_regression(counts[0] / counts.sum(0), weights=counts.sum(0)).blocks
        rejected = np.pad(counts.cumsum(1), ((0, 0), (1, 0)))[:, corners]
        return cls(rejected[0] / len(targets), 1 - rejected[1] / len(nontargets))

    def equal_error_rate(self) -> float:
        return float(np.interp(0, self.misses - self.false_alarms, self.misses))

    def minimum_cost(self, cost: Cost) -> float:
        return float(cost.normalised(self.misses, self.false_alarms).min())
