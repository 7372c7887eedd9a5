"""Telling a session's gender by a system's own UBMs, for probes that come with none."""

from collections.abc import Mapping

import numpy as np

from supervox.arrays import Array
from supervox.models.gmm import Gmm

HANDICAP = 1000
"""Taken from the score of a model that sounds of the other gender than the probe. No cohort has measured such pairs."""

_CLEAR = 0.5  # nats a frame
_MAX_FRAMES = 1000


def gender_gap(ubms: Mapping[str, Gmm], frames: Array) -> float:
    """Positive where the female UBM fits better."""
    some = frames[:: 1 + len(frames) // _MAX_FRAMES]
    return ubms["f"].mean_log_likelihood(some) - ubms["m"].mean_log_likelihood(some)


def handicaps(model_gaps: Array, probe_gaps: Array) -> Array:
    """As (models, probes). Both sides go by their sound, since some voices do not sound as they are labelled."""
    models, probes = (np.sign(gaps) * (abs(gaps) > _CLEAR) for gaps in (model_gaps, probe_gaps))
    return np.asarray((np.outer(models, probes) < 0) * np.float32(HANDICAP))
