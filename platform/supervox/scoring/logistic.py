"""Calibration and fusion by prior-weighted logistic regression, whose output is a log-likelihood ratio (LLR).

scikit-learn's Newton solver is no faster (84 ms against 72 for 100,000 trials), and importing it takes 0.6 s.
"""

import numpy as np
from scipy.special import expit, log_expit, logit

from supervox.arrays import Array

_RIDGE = 0.01  # per trial of the rarer class: enough to keep separable or repeated inputs finite


def fit_log_ratio(inputs: Array, is_target: Array, prior: float) -> tuple[Array, float]:
    """Fit weights (columns,) and an offset to inputs of shape (trials, columns), by Newton's method.

    The targets together weigh `prior`, and the others the rest, however many there are of each.
    """
    mean, spread = inputs.mean(0, dtype=np.float64), inputs.std(0, dtype=np.float64)
    spread[spread < 1e-9] = np.inf  # a constant gets no weight
    design = np.column_stack([(inputs - mean) / spread, np.ones(len(inputs))])
    counts = np.bincount(is_target, minlength=2)
    if not counts.all():
        raise ValueError("calibration needs both target and non-target trials")
    shares, signs = np.where(is_target, prior / counts[1], (1 - prior) / counts[0]), np.where(is_target, 1, -1)
    ridge = np.r_[np.full(len(mean), _RIDGE * min(prior, 1 - prior) / counts.min()), 0]

    def loss(weights: Array) -> float:
        return float(ridge @ weights**2 / 2 - shares @ log_expit(signs * (design @ weights + logit(prior))))

    weights = np.zeros(design.shape[1])
    for _ in range(200):
        posteriors = expit(design @ weights + logit(prior))
        gradient = design.T @ (shares * (posteriors - is_target)) + ridge * weights
        curvature = (design.T * (shares * posteriors * (1 - posteriors))) @ design + np.diag(ridge)
        step, before = np.linalg.solve(curvature, gradient), loss(weights)
        if gradient @ step < 1e-14:
            break
        while loss(weights - step) > before:
            step /= 2
        weights -= step
    slopes = weights[:-1] / spread
    return slopes, float(weights[-1] - slopes @ mean)
