"""Open-set identification: the threshold that strangers set, and the rates of Lyubimov 2011."""

import math
from collections.abc import Sequence

import numpy as np

from supervox.arrays import Array
from supervox.scoring.metrics import Roc

FALSE_ALARMS_NEEDED = 3
"""This many speakers must be expected above a threshold for its rate to count as estimated."""


def speakers_needed(rate: float) -> int:
    return math.ceil(FALSE_ALARMS_NEEDED / rate - 1e-9)


def threshold_for(rate: float, scores: Array, speakers: Array) -> float:
    """Find the lowest score that at most this share of strangers exceeds. Each speaker weighs the same."""
    _, numbers, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    order = np.argsort(-scores, kind="stable")
    shares = np.cumsum(1 / counts[numbers][order]) / len(counts)
    return float(scores[order[np.searchsorted(shares[:-1], rate + 1e-12, "right")]])


def rank_rates(ranks: Array, most: int) -> Array:
    """Return the cumulative match characteristic (CMC): the share of probes of rank at most 1, 2, ... `most`."""
    return np.asarray((ranks[:, None] <= np.arange(1, most + 1)).mean(0))


def identification_curve(known: Array, is_right: Array, unknown: Array) -> tuple[Array, Array]:
    """Return false alarm rates and detection and identification rates (DIR), from accepting no probe to all."""
    levels = np.unique(np.r_[known, unknown])[::-1]
    false_alarms, hits = (
        np.r_[0, len(scores) - np.searchsorted(np.sort(scores), levels)] for scores in (unknown, known[is_right])
    )
    return false_alarms / len(unknown), hits / len(known)


def rates_at(curve: tuple[Array, Array], false_alarms: Sequence[float]) -> Array:
    """Return the best identification rate within each rate of false alarms."""
    return np.asarray(curve[1][np.searchsorted(curve[0], false_alarms, "right") - 1])


def rate_at_equal_errors(known: Array, is_right: Array, unknown: Array) -> float:
    """Return IR_EER: the share of known probes named rightly and accepted, where misses equal false alarms."""
    return float((is_right & (known >= Roc.of(known, [unknown]).equal_error_threshold())).mean())
