"""Speakers as stages see them: numbers, so that renaming a speaker changes no key."""

from collections.abc import Mapping

import numpy as np

from supervox.arrays import Array
from supervox.store.parts import Parts, ids_of


def number_speakers(parts: Parts, speaker_of: Mapping[str, str]) -> Array:
    """One number per row, counting speakers in order of appearance."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(speaker_of[session], len(numbers)) for session in ids_of(parts)])
