"""Telling a session's gender by a system's own UBMs, for probes that come with none."""

from collections.abc import Mapping

import numpy as np

from supervox.arrays import Array
from supervox.models.gmm import Gmm

HANDICAP = 1000
"""Taken from the score of a model whose gender is not the probe's. No cohort has measured such pairs."""

_CLEAR = 0.1  # nats a frame
_MOST_FRAMES = 1000


def gender_gap(ubms: Mapping[str, Gmm], frames: Array) -> float:
    """Positive where the female UBM fits better."""
    some = frames[:: 1 + len(frames) // _MOST_FRAMES]
    return ubms["f"].mean_log_likelihood(some) - ubms["m"].mean_log_likelihood(some)


def handicaps(model_genders: Array, gaps: Array) -> Array:
    """As (models, probes). A probe that is not clearly of one gender may be of either."""
    unlike = np.where(model_genders[:, None] == "f", gaps < -_CLEAR, (model_genders[:, None] == "m") & (gaps > _CLEAR))
    return unlike * np.float32(HANDICAP)
