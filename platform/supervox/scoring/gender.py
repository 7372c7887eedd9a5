"""Gender detection by a system's own UBMs, for probes that come with no label."""

import numpy as np

from supervox.arrays import Array
from supervox.models.gmm import Gmm

CROSS_GENDER_PENALTY = 1000
"""What a model's score loses if it sounds of the other gender than the probe. No cohort has measured such pairs."""

_CLEAR_LLR = 0.5  # nats a frame
_MAX_FRAMES = 1000


def gender_llr(female: Gmm, male: Gmm, frames: Array) -> float:
    """Return the mean log-likelihood ratio of a frame, which is positive where the female UBM fits better."""
    sample = frames[:: 1 + len(frames) // _MAX_FRAMES]
    return female.mean_log_likelihood(sample) - male.mean_log_likelihood(sample)


def cross_gender_penalties(probe_llrs: Array, model_llrs: Array) -> Array:
    """Return the penalties as (probes, models). Both go by sound, since some voices do not sound as labelled."""
    opposed = np.outer(_clear_sign(probe_llrs), _clear_sign(model_llrs)) < 0
    return np.where(opposed, np.float32(CROSS_GENDER_PENALTY), np.float32(0))


def _clear_sign(llrs: Array) -> Array:
    return np.where(abs(llrs) > _CLEAR_LLR, np.sign(llrs), 0).astype(np.int8)
