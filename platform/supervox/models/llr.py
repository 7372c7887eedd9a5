"""The GMM-UBM log-likelihood ratio with top-N scoring (Villalba et al. 2008, equation 3).

With only the means adapted, a component's log density under a model is the UBM's plus a term
that is linear in the frame. Frames are grouped by component, and meet 16 models at a time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from supervox.arrays import Array
from supervox.kernels.halves import as_float32
from supervox.kernels.simd import LANES, aligned_empty, padded
from supervox.models._llr import add_logs, add_ratios, group_by_component, pack_models
from supervox.models.gmm import Gmm

_MODELS_AT_ONCE = 256
_FRAMES_AT_ONCE = 16_384


class TopGaussians(NamedTuple):
    frames: Array  # (frames, dimensions)
    components: Array  # (frames, top), from `Gmm.top_components`
    log_posteriors: Array  # (frames, top)


def likelihood_ratios(ubm: Gmm, models: Array, rows: Array, tests: Sequence[TopGaussians]) -> Array:
    """Return the mean log ratio per frame, as (rows, tests), for those rows of `models`, which are KL supervectors.

    One frame's ratio is held within 2 ** -115 and 2 ** 115.
    """
    models = np.ascontiguousarray(models, np.float32).reshape(len(models), *ubm.means.shape)
    unscale = (1 / np.sqrt(ubm.weights)).astype(np.float32)
    inverse_deviations = (1 / np.sqrt(ubm.variances)).astype(np.float32)
    means = (ubm.means - ubm.centre).astype(np.float32)
    sums = np.zeros((len(rows), len(tests)))
    for first in range(0, len(rows), _MODELS_AT_ONCE):
        chosen = np.asarray(rows[first : first + _MODELS_AT_ONCE], np.intp)
        tables = aligned_empty((padded(len(chosen)) // LANES, len(means), means.shape[1] + 1, LANES))
        pack_models(models, chosen, unscale, inverse_deviations, means, tables)
        for column, test in enumerate(tests):
            sums[first : first + len(chosen), column] = _sum_of_logs(ubm, tables, test)[: len(chosen)]
    return np.asarray(sums / [len(test.frames) for test in tests], np.float32)


def _sum_of_logs(ubm: Gmm, tables: Array, test: TopGaussians) -> Array:
    sums = np.zeros((len(tables), LANES))
    steps = -(-len(test.frames) // _FRAMES_AT_ONCE)
    for frames, components, posteriors in zip(*(np.array_split(array, steps) for array in test), strict=True):
        centred = as_float32(frames) - ubm.centre
        groups = group_by_component(np.array(components, np.uint16), np.array(posteriors, np.float32), len(ubm.weights))
        ratios = aligned_empty((len(frames) + 1, LANES))
        for total, table in zip(sums, tables, strict=True):
            add_ratios(table, centred, *groups, ratios)
            add_logs(ratios[:-1], total)
    return sums.ravel()
