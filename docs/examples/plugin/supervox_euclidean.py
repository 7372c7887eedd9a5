"""An example back end for supervox."""

import numpy as np

from supervox.arrays import Array, Pairs, Rows
from supervox.backends import BackEnd


class Euclidean(BackEnd):
    """Minus the squared distance between a model's point and a test's."""

    name = "euclidean"

    def compare(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        left, right = models["vector"], tests["vector"]
        scores = 2 * left @ right.T - np.vecdot(left, left)[:, None] - np.vecdot(right, right)
        return scores if pairs is None else scores[pairs]
